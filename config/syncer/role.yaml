apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-system-syncer
rules:
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [nestedclusters, tenantprofiles]
  verbs: [get, list, watch]
