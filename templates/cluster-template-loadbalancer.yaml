# Reached through a load balancer of the super cluster.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: "${CLUSTER_NAME}"
spec:
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: NestedControlPlane
    name: "${CLUSTER_NAME}"
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: NestedCluster
    name: "${CLUSTER_NAME}"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: NestedCluster
metadata:
  name: "${CLUSTER_NAME}"
spec:
  profile: "${NESTED_PROFILE:=default}"
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: NestedControlPlane
metadata:
  name: "${CLUSTER_NAME}"
spec:
  version: "${KUBERNETES_VERSION}"
  replicas: ${CONTROL_PLANE_MACHINE_COUNT:=1}
  expose:
    loadBalancer: {}
