package keys

// LoadBalancer (on a tenant's Service or Ingress) says that the load balancer in its status is the super cluster's.
const LoadBalancer = Prefix + "load-balancer"

// SliceManager is the managed-by label of the EndpointSlices that the syncer writes. It must differ from that of
// Kubernetes' own controllers, which would delete the slices.
const SliceManager = "syncer.nested.cluster.x-k8s.io"

// WakerSliceManager is the managed-by label of the EndpointSlices that lead a control plane's Services to the waker.
const WakerSliceManager = "waker.nested.cluster.x-k8s.io"

// Labels on a pod's copy that one of its tenant's NetworkPolicies selects. The pod then has only the traffic that the
// copies of those policies allow.
const (
	IngressPolicySelected = Prefix + "policed-ingress"
	EgressPolicySelected  = Prefix + "policed-egress"
)

// IPBlockPrefix and the digest of an ipBlock make a label on the copy of each pod whose address that block holds.
const IPBlockPrefix = Prefix + "ip-block-"

// NetworkProbe labels the pod that tests whether a target enforces NetworkPolicies. On that pod's policy it is the
// annotation with the last result.
const NetworkProbe = Prefix + "network-probe"
