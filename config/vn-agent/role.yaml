apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-system-vn-agent
rules:
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [nestedclusters]
  verbs: [get, list, watch]
