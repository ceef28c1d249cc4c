package networkpolicy

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// published reports whether the tenant has asked for a Service to be reached from outside the cluster. Such traffic
// comes from addresses that the syncer cannot know: a node's, a tunnel's, a load balancer's.
func published(service *corev1.Service) bool {
	return service != nil && service.Annotations[keys.UID] != "" &&
		(service.Spec.Type == corev1.ServiceTypeNodePort || service.Spec.Type == corev1.ServiceTypeLoadBalancer || len(service.Spec.ExternalIPs) > 0)
}

// Opening is a Service whose pods anyone may dial. One with no selector may lead to any pod of its namespace.
type Opening struct {
	service *corev1.Service
	// ports are those of the Service's pods, and slicePorts those that its EndpointSlices state.
	ports, slicePorts []networkingv1.NetworkPolicyPort
}

// Openings returns those of a tenant's namespace in the session's cluster: the published Services, and any that are named.
func Openings(s *engine.Session, namespace string, named ...string) (all []Opening) {
	for _, service := range resources.Services.In(s.Super).List(s.Namespace(namespace)) {
		if !published(service) && !slices.Contains(named, service.Name) {
			continue
		}
		o := Opening{service: service, ports: netpol.TargetPorts(service)}
		for _, slice := range resources.SlicesOf(s.Super, service.Namespace, service.Name) {
			o.slicePorts = append(o.slicePorts, netpol.SlicePorts(slice)...)
		}
		if len(service.Spec.Selector) == 0 {
			o.ports = netpol.SortPorts(slices.Clone(o.slicePorts))
		}
		// An empty list of ports would stand for all ports.
		if len(o.ports) > 0 {
			all = append(all, o)
		}
	}
	return all
}

// OnPublishedChange calls changed with the tenant's namespace when a published Service, or the ports of its slices, change.
func OnPublishedChange(changed func(s *engine.Session, namespace string)) []engine.Watch {
	return []engine.Watch{
		resources.Services.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Service]) {
			if published(c.Old) || published(c.Now) {
				changed(s, c.Last.Annotations[keys.Namespace])
			}
		}),
		resources.EndpointSlices.WatchSuper(func(s *engine.Session, c engine.Change[*discoveryv1.EndpointSlice]) {
			service, _ := resources.Services.In(s.Super).Get(c.Last.Namespace, c.Last.Labels[discoveryv1.LabelServiceName])
			if published(service) && (c.Added || c.Gone || !equality.Semantic.DeepEqual(c.Old.Ports, c.Now.Ports)) {
				changed(s, service.Annotations[keys.Namespace])
			}
		}),
	}
}

// openPorts includes the number of a named port, because a policy may know the port by either.
func openPorts(openings []Opening) (ports []networkingv1.NetworkPolicyPort) {
	for _, o := range openings {
		ports = slices.Concat(ports, o.ports, o.slicePorts)
	}
	return netpol.SortPorts(ports)
}
