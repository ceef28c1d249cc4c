# Adds VolumeSnapshots to a profile. Put in your own class.
#
#   kubectl apply --server-side --field-manager=volume-snapshots -f volume-snapshots.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-system-syncer-volume-snapshots
  labels:
    nested.cluster.x-k8s.io/aggregate-to-syncer: "true"
rules:
- apiGroups: [snapshot.storage.k8s.io]
  resources: [volumesnapshots]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [snapshot.storage.k8s.io]
  resources: [volumesnapshotclasses]
  verbs: [list, watch]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: TenantProfile
metadata:
  name: default
spec:
  customKinds:
  - name: volumesnapshots.snapshot.storage.k8s.io
    version: v1
    fields:
    # Contents are cluster-scoped, so this could name a neighbour's data.
    - {path: spec.source.volumeSnapshotContentName, type: Refused}
    # Add required: true to keep tenants from the super cluster's default class.
    - {path: spec.volumeSnapshotClassName, type: Restricted, values: [standard]}
  - name: volumesnapshotclasses.snapshot.storage.k8s.io
    version: v1
    visible: [standard]
    fields:
    - {path: parameters, type: Refused}
