apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-system-manager
rules:
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [get, list, watch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [nestedcontrolplanes]
  verbs: [get, list, watch, patch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [nestedetcds, nestedapiservers, nestedcontrollermanagers, nestedschedulers]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources:
  - nestedcontrolplanes/status
  - nestedetcds/status
  - nestedapiservers/status
  - nestedcontrollermanagers/status
  - nestedschedulers/status
  verbs: [patch]
# Some clusters ask this of whoever makes an owner reference that blocks deletion.
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources:
  - nestedcontrolplanes/finalizers
  - nestedetcds/finalizers
  - nestedapiservers/finalizers
  - nestedcontrollermanagers/finalizers
  - nestedschedulers/finalizers
  verbs: [update]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [nestedclusters]
  verbs: [get, list, watch, patch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [nestedclusters/status]
  verbs: [patch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [tenantprofiles]
  verbs: [create]
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get, list, watch, delete]
# A broken pod of an older revision is deleted, so that a corrected spec gets through.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, delete]
# Only events say why a pod was refused or a volume not made.
- apiGroups: [""]
  resources: [events]
  verbs: [list]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [networking.k8s.io]
  resources: [servicecidrs]
  resourceNames: [kubernetes]
  verbs: [get]
