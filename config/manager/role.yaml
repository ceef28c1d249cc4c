apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-system-manager
rules:
# A Cluster is marked as protected, and deleted when its time to live ends.
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [nestedcontrolplanes]
  verbs: [get, list, watch, patch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [nestedbackups, nestedetcds, nestedapiservers, nestedcontrollermanagers, nestedschedulers]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources:
  - nestedcontrolplanes/status
  - nestedbackups/status
  - nestedetcds/status
  - nestedapiservers/status
  - nestedcontrollermanagers/status
  - nestedschedulers/status
  verbs: [patch]
# Some clusters ask this of whoever makes an owner reference that blocks deletion.
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources:
  - nestedcontrolplanes/finalizers
  - nestedbackups/finalizers
  - nestedetcds/finalizers
  - nestedapiservers/finalizers
  - nestedcontrollermanagers/finalizers
  - nestedschedulers/finalizers
  verbs: [update]
# Some clusters ask this of whoever gives an object an owner. Deleting the Cluster deletes both anyway.
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [nestedcontrolplanes]
  verbs: [delete]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [nestedclusters]
  verbs: [delete]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [nestedclusters, targets]
  verbs: [get, list, watch, patch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [nestedclusters/status, targets/status]
  verbs: [patch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [tenantprofiles]
  verbs: [list, watch, create]
# A deleted tenant's data is kept, given back and purged.
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [deletedtenantrecords, deletedtenants]
  verbs: [get, list, watch, create, patch, delete]
# For their events.
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [cellclasses]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [statefulsets, deployments]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [networking.k8s.io]
  resources: [ingresses, networkpolicies]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [gateway.networking.k8s.io]
  resources: [tlsroutes]
  verbs: [get, create, patch, delete]
- apiGroups: [""]
  resources: [services, configmaps, pods]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get, list, watch, create, patch, delete]
# A volume is kept when its claim is deleted by mistake, or with its tenant.
- apiGroups: [""]
  resources: [persistentvolumes]
  verbs: [get, list, watch, patch]
# The super cluster's addresses: a node port is reached at some, and an API server is kept from all.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
# They also lead a sleeping tenant's Services to the waker.
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# Only events say why a pod was refused or a volume not made.
- apiGroups: [""]
  resources: [events]
  verbs: [list]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
- apiGroups: [networking.k8s.io]
  resources: [servicecidrs]
  verbs: [get, list]
