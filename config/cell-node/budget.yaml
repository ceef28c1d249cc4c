apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nested-cell-node
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: nested-cell-node
