package networkpolicy

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/peeraddresses"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// published reports whether the tenant has asked for a Service to be reached from outside the cluster. Such traffic
// comes from addresses that we cannot know: a node's, a tunnel's, a load balancer's.
func published(service *corev1.Service) bool {
	return service != nil && service.Annotations[keys.UID] != "" &&
		(service.Spec.Type == corev1.ServiceTypeNodePort || service.Spec.Type == corev1.ServiceTypeLoadBalancer || len(service.Spec.ExternalIPs) > 0)
}

// opening is a published Service, with the ports of its pods. One with no selector may lead to any pod of its namespace.
type opening struct {
	service *corev1.Service
	ports   []networkingv1.NetworkPolicyPort
}

// openings go by the home cluster's Services, which have the node ports and load balancers. An ingress controller of
// another cluster cannot be told from any other caller, so its backends are open too while pods run in several.
func openings(s *engine.Session, namespace string) (all []opening) {
	if s.Unrouted {
		return nil
	}
	var backends []string
	if len(peeraddresses.RemotePods(s)) > 0 || s.InTarget() {
		for _, ingress := range resources.Ingresses.In(s.Sessions().Home().Super).List(s.Namespace(namespace)) {
			backends = append(backends, resources.Backends(ingress)...)
		}
	}
	for _, service := range resources.Services.In(s.Sessions().Home().Super).List(s.Namespace(namespace)) {
		if !published(service) && !slices.Contains(backends, service.Name) {
			continue
		}
		ports := netpol.TargetPorts(service)
		if len(service.Spec.Selector) == 0 {
			ports = netpol.SortPorts(endpointPorts(s, service))
		}
		// No ports would stand for all.
		if len(ports) > 0 {
			all = append(all, opening{service, ports})
		}
	}
	return all
}

func endpointPorts(s *engine.Session, service *corev1.Service) (ports []networkingv1.NetworkPolicyPort) {
	for _, slice := range resources.SlicesOf(s.Sessions().Home().Super, service.Namespace, service.Name) {
		ports = append(ports, netpol.SlicePorts(slice)...)
	}
	return ports
}

// publishedPorts has a named port's number too, as a policy may know it by either.
func publishedPorts(s *engine.Session, namespace string) (ports []networkingv1.NetworkPolicyPort) {
	for _, o := range openings(s, namespace) {
		ports = slices.Concat(ports, o.ports, endpointPorts(s, o.service))
	}
	return netpol.SortPorts(ports)
}
