package keys

// LoadBalancer (on a tenant's Service or Ingress) says that the load balancer in its status is the super cluster's.
const LoadBalancer = Prefix + "load-balancer"

// SliceManager is the managed-by label of the EndpointSlices that the syncer writes. Each cluster's own controllers
// delete a slice that bears their name and is not theirs.
const SliceManager = "syncer.nested.cluster.x-k8s.io"
