package keys

// LoadBalancer (on a tenant's Service or Ingress) says that the load balancer in its status is the super cluster's.
const LoadBalancer = Prefix + "load-balancer"

// SliceManager is the managed-by label of the EndpointSlices that the syncer writes. Each cluster's own controllers
// delete a slice that bears their name and is not theirs.
const SliceManager = "syncer.nested.cluster.x-k8s.io"

// Labels on a pod's copy which say that one of its tenant's NetworkPolicies selects it, so that our allowance does not.
const (
	PolicedIngress = Prefix + "policed-ingress"
	PolicedEgress  = Prefix + "policed-egress"
)

// Boundary is, on a NetworkPolicy's copy, a digest of the boundary that it was cut down to.
const Boundary = Prefix + "boundary"
