# A Cluster of the ClusterClass "nested", which clusterctl adds if the namespace lacks it.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: "${CLUSTER_NAME}"
spec:
  topology:
    classRef:
      name: nested
    version: "${KUBERNETES_VERSION}"
    controlPlane:
      replicas: ${CONTROL_PLANE_MACHINE_COUNT:=1}
    variables:
    - name: profile
      value: "${NESTED_PROFILE:=default}"
    - name: etcdMembers
      value: ${NESTED_ETCD_MEMBERS:=1}
