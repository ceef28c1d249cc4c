apiVersion: v1
kind: Service
metadata:
  name: nested-vn-agent
spec:
  selector:
    app.kubernetes.io/name: nested-vn-agent
  ports:
  - {name: https, port: 10250, targetPort: https}
