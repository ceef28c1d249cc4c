# Where every image comes from, upstream's too. Without it ours come from the release's REGISTRY, and upstream's from
# registry.k8s.io.
registry: ""

# These are for the provider's own pods.
imagePullSecrets: []
nodeSelector: {}
tolerations: []
priorityClassName: ""
logLevel: 0

# For each program, resources are laid over the shipped requests.
manager: {replicas: 1, resources: {}, extraArgs: []}
vnAgent: {replicas: 2, resources: {}, extraArgs: []}
cellNode: {replicas: 2, resources: {}, extraArgs: []}
waker: {replicas: 1, resources: {}}
syncer:
  # It runs a replica for each shard, and these more.
  shards: 1
  standbys: 1
  resources: {}
  extraArgs: []

# A PodMonitor, a PrometheusRule and a ConfigMap with a Grafana dashboard. It needs the Prometheus Operator's CRDs.
monitoring:
  enabled: false
  # Labels by which your Prometheus selects the first two.
  labels: {}
