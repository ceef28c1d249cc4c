apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-system-vn-agent
rules:
# Who calls, and with what limits.
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [nestedclusters, tenantprofiles]
  verbs: [list, watch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [targets]
  verbs: [list]
# Which pods are the caller's.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list]
# Which targets may have them.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [x-nested-roster]
  verbs: [get]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
# WebSocket asks with get, SPDY with create.
- apiGroups: [""]
  resources: [pods/exec, pods/attach, pods/portforward]
  verbs: [get, create]
# Where a kubelet is. stats.yaml has the account that reads it.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get]
# The metrics API, and which nodes a caller's profile shows it.
- apiGroups: [metrics.k8s.io]
  resources: [pods, nodes]
  verbs: [list]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
