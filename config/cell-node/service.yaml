# Cells dial this. See docs/cells.md for how to make it reachable from their subnets.
apiVersion: v1
kind: Service
metadata:
  name: nested-cell-node
spec:
  selector:
    nested.cluster.x-k8s.io/leader: nested-cells
  ports:
  - {name: cells, port: 8443, targetPort: cells}
