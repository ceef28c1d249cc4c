package quota

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

// addService also counts the node ports that the server is about to allocate.
func (a Amounts) addService(service *corev1.Service) {
	spec := &service.Spec
	balanced := spec.Type == corev1.ServiceTypeLoadBalancer
	for _, port := range spec.Ports {
		if spec.Type == corev1.ServiceTypeNodePort || balanced && (port.NodePort != 0 || ptr.Deref(spec.AllocateLoadBalancerNodePorts, true)) {
			a[corev1.ResourceServicesNodePorts]++
		}
	}
	a[policy.ServicePorts] = int64(len(spec.Ports)) * int64(1+len(spec.ExternalIPs))
	if !balanced {
		return
	}
	a[corev1.ResourceServicesLoadBalancers] = 1
	if spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		a[corev1.ResourceServicesNodePorts]++
	}
	ranges := len(spec.LoadBalancerSourceRanges)
	if listed := service.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey]; listed != "" {
		ranges += 1 + strings.Count(listed, ",")
	}
	a[policy.SourceRanges] = int64(len(spec.Ports)) * int64(ranges)
}

func (a Amounts) addSlice(slice *discoveryv1.EndpointSlice) {
	_, headless := slice.Labels[corev1.IsHeadlessService]
	for _, endpoint := range slice.Endpoints {
		a[policy.ServiceEndpoints] += int64(len(endpoint.Addresses)) * EndpointCost(len(slice.Ports), headless)
	}
}

// EndpointCost returns what one endpoint of a Service counts for. kube-proxy has rules for it at each port, unless the
// Service is headless.
func EndpointCost(ports int, headless bool) int64 {
	if headless {
		return 1
	}
	return int64(max(ports, 1))
}

func (a Amounts) addIngress(spec *networkingv1.IngressSpec) {
	for _, rule := range spec.Rules {
		paths := ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths
		a[policy.IngressRules] += int64(max(len(paths), 1))
	}
	for _, tls := range spec.TLS {
		a[policy.IngressRules] += int64(max(len(tls.Hosts), 1))
	}
}

func (a Amounts) addNetworkPolicy(spec *networkingv1.NetworkPolicySpec) {
	add := func(peers []networkingv1.NetworkPolicyPeer, ports []networkingv1.NetworkPolicyPort) {
		a[policy.PolicyEntries] += int64(len(peers) + len(ports))
		for _, peer := range peers {
			if peer.IPBlock != nil {
				a[policy.PolicyEntries] += int64(len(peer.IPBlock.Except))
			}
		}
	}
	for _, rule := range spec.Ingress {
		add(rule.From, rule.Ports)
	}
	for _, rule := range spec.Egress {
		add(rule.To, rule.Ports)
	}
}
