apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nested-vn-agent
spec:
  # Tenants' discovery fails while no replica serves their metrics API.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: nested-vn-agent
