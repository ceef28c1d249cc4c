apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nested-syncer
spec:
  # No tenant can create a Service while no replica serves the webhook.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: nested-syncer
