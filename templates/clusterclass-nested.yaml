apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: nested
spec:
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
      kind: NestedControlPlaneTemplate
      name: nested
    naming:
      template: "{{ .cluster.name }}"
  infrastructure:
    # The names of the tenant's super namespaces begin with this one.
    naming:
      template: "{{ .cluster.name }}"
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
      kind: NestedClusterTemplate
      name: nested
  variables:
  - name: profile
    required: false
    schema:
      openAPIV3Schema: {type: string, default: default, description: The TenantProfile.}
  - name: etcdMembers
    required: false
    schema:
      openAPIV3Schema: {type: integer, default: 1, enum: [1, 3, 5], description: The number of etcd's members.}
  - name: expose
    required: false
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true, description: The control plane's spec.expose.}
  patches:
  - name: profile
    definitions:
    - selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
        kind: NestedClusterTemplate
        matchResources: {infrastructureCluster: true}
      jsonPatches:
      - {op: add, path: /spec/template/spec/profile, valueFrom: {variable: profile}}
  - name: etcdMembers
    definitions:
    - selector:
        apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
        kind: NestedControlPlaneTemplate
        matchResources: {controlPlane: true}
      jsonPatches:
      - {op: add, path: /spec/template/spec/etcd/replicas, valueFrom: {variable: etcdMembers}}
  - name: expose
    enabledIf: "{{ if .expose }}true{{ end }}"
    definitions:
    - selector:
        apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
        kind: NestedControlPlaneTemplate
        matchResources: {controlPlane: true}
      jsonPatches:
      - {op: add, path: /spec/template/spec/expose, valueFrom: {variable: expose}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: NestedControlPlaneTemplate
metadata:
  name: nested
spec:
  template:
    spec:
      etcd: {replicas: 1}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: NestedClusterTemplate
metadata:
  name: nested
spec:
  template:
    spec:
      profile: default
