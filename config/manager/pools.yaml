# The manager makes and deletes tenants for pools and claims, whose writers the admission policies have checked. Those policies
# also ask the manager for the verbs fill and use.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-system-manager-pools
rules:
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [tenantpools]
  verbs: [get, list, watch, fill]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [tenantclaims]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [tenantpools/status, tenantclaims/status]
  verbs: [patch]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [create]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [nestedcontrolplanes]
  verbs: [create, delete]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [nestedclusters]
  verbs: [create, delete]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [tenantprofiles]
  verbs: [use]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [externaletcds]
  verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nested-system-manager-pools
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nested-system-manager-pools
subjects:
- {kind: ServiceAccount, name: nested-manager, namespace: nested-system}
