# Cluster API writes what a ClusterClass makes, after the policies have checked those who wrote the class, its templates and the Cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-system-cluster-api
  labels:
    cluster.x-k8s.io/aggregate-to-manager: "true"
rules:
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [tenantprofiles]
  verbs: [escalate]
---
# The rest are for an admin to grant with a RoleBinding. Nothing binds them by default.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-system-tenant-viewer
rules:
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [get, list, watch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [nestedclusters, deletedtenants]
  verbs: [get, list, watch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [nestedcontrolplanes, nestedbackups, tenantpools, tenantclaims]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-system-tenant-operator
rules:
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [get, list, watch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [nestedclusters]
  verbs: [get, list, watch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [tenantpools, tenantclaims]
  verbs: [get, list, watch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [nestedcontrolplanes]
  verbs: [get, list, watch, patch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [nestedcontrolplanes/scale]
  verbs: [get, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-system-tenant-owner
rules:
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusterclasses]
  verbs: [get, list, watch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [nestedclusters]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [deletedtenants]
  verbs: [get, list, watch, patch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [nestedcontrolplanes, nestedbackups, tenantpools, tenantclaims]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [nestedcontrolplanes/scale]
  verbs: [get, update, patch]
# For kubectl nested kubeconfig and connect. RBAC cannot limit this to the kubeconfigs.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
- apiGroups: [""]
  resources: [services, pods]
  verbs: [get, list]
- apiGroups: [""]
  resources: [pods/portforward]
  verbs: [get, create]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [list, watch]
