apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-system-syncer
rules:
# The registry of tenants.
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [list, watch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [tenantprofiles]
  verbs: [list, watch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [nestedclusters]
  verbs: [list, watch, patch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [nestedclusters/status]
  verbs: [patch]
# What goes down.
- apiGroups: [""]
  resources: [namespaces, pods, configmaps, secrets, services, serviceaccounts]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [secrets, services]
  verbs: [update]
- apiGroups: [""]
  resources: [pods/status, pods/resize, pods/ephemeralcontainers]
  verbs: [patch]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch, create, patch]
# What comes up.
- apiGroups: [""]
  resources: [nodes, events]
  verbs: [list, watch]
- apiGroups: [networking.k8s.io]
  resources: [servicecidrs]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
# Authenticated metrics.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
