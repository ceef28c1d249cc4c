apiVersion: v1
kind: Service
metadata:
  name: nested-syncer
spec:
  selector:
    app.kubernetes.io/name: nested-syncer
  ports:
  - {name: https, port: 443, targetPort: https}
