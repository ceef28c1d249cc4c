# For the Prometheus Operator. It scrapes as the account in reader.yaml.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: nested
  namespace: nested-system
spec:
  selector:
    matchExpressions:
    - {key: app.kubernetes.io/name, operator: In, values: [nested-manager, nested-syncer, nested-vn-agent, nested-cell-node]}
  # The alerts know a program by its job.
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
  - port: metrics
    scheme: https
    authorization:
      credentials: {name: nested-metrics-token, key: token}
    # Each program signs this port's certificate itself.
    tlsConfig: {insecureSkipVerify: true}
