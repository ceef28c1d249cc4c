package netpol

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// Grant allows traffic with some peers. Unlike a NetworkPolicy's rule, a Grant with no peers allows nothing.
type Grant struct {
	Pods      []networkingv1.NetworkPolicyPeer
	Addresses *netipx.IPSet
	// Anywhere stands for every peer.
	Anywhere bool
	// Ports is empty for all.
	Ports []networkingv1.NetworkPolicyPort
	// Service is the cluster IP that leads to Pods, if one does.
	Service netip.Addr
}

func (g Grant) peers() (peers []networkingv1.NetworkPolicyPeer, some bool) {
	if g.Anywhere {
		return nil, true
	}
	peers = slices.Concat(g.Pods, blocks(g.Addresses))
	return peers, len(peers) > 0
}

// Egress returns the rules that let a pod dial what the grants name.
func Egress(grants ...Grant) (rules []networkingv1.NetworkPolicyEgressRule) {
	for _, g := range grants {
		if peers, some := g.peers(); some {
			rules = append(rules, networkingv1.NetworkPolicyEgressRule{To: peers, Ports: g.Ports})
		}
	}
	return rules
}

// Ingress returns the rules that let what the grants name dial a pod.
func Ingress(grants ...Grant) (rules []networkingv1.NetworkPolicyIngressRule) {
	for _, g := range grants {
		if peers, some := g.peers(); some {
			rules = append(rules, networkingv1.NetworkPolicyIngressRule{From: peers, Ports: g.Ports})
		}
	}
	return rules
}

// Ports returns numbered ports of one protocol.
func Ports(protocol corev1.Protocol, numbers ...int32) (ports []networkingv1.NetworkPolicyPort) {
	for _, number := range numbers {
		ports = append(ports, networkingv1.NetworkPolicyPort{Protocol: &protocol, Port: new(intstr.FromInt32(number))})
	}
	return ports
}

// TargetPorts returns a Service's target ports.
func TargetPorts(service *corev1.Service) (ports []networkingv1.NetworkPolicyPort) {
	for _, port := range service.Spec.Ports {
		ports = append(ports, networkingv1.NetworkPolicyPort{Protocol: &port.Protocol, Port: &port.TargetPort})
	}
	return ports
}

// PodsIn picks the pods of a super namespace that have the labels.
func PodsIn(namespace string, labels map[string]string) []networkingv1.NetworkPolicyPeer {
	return []networkingv1.NetworkPolicyPeer{{
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
		PodSelector:       &metav1.LabelSelector{MatchLabels: labels},
	}}
}

// TenantPods picks a tenant's pods and its DNS.
func TenantPods(id string) []networkingv1.NetworkPolicyPeer {
	return []networkingv1.NetworkPolicyPeer{{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{keys.Tenant: id}}}}
}

// PlatformPods selects the super cluster's own pods, such as its ingress controller, which no tenant controls.
func PlatformPods() []networkingv1.NetworkPolicyPeer {
	// The second label is for the control planes of other providers.
	return []networkingv1.NetworkPolicyPeer{{NamespaceSelector: WithoutLabels(keys.Tenant), PodSelector: WithoutLabels(keys.ControlPlane, clusterv1.ClusterNameLabel)}}
}

// WithoutLabels selects the objects that have none of the labels.
func WithoutLabels(labels ...string) *metav1.LabelSelector {
	selector := &metav1.LabelSelector{}
	for _, key := range labels {
		selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpDoesNotExist})
	}
	return selector
}

// ServiceBackends allows traffic to a Service's endpoints, because a policy sees a packet after its cluster IP is
// replaced.
func (c Cluster) ServiceBackends(ctx context.Context, live client.Reader, service *corev1.Service) (g Grant, err error) {
	g.Service, _ = netip.ParseAddr(service.Spec.ClusterIP) // A headless one has none.
	g.Addresses, g.Ports, err = Endpoints(ctx, live, client.ObjectKeyFromObject(service))
	if len(service.Spec.Selector) > 0 {
		// No selector matches a pod on the host's network, so node addresses are kept. A named port is listed by name
		// and by number, because a CNI may match either.
		g.Pods, g.Addresses = PodsIn(service.Namespace, service.Spec.Selector), Intersection(g.Addresses, c.Nodes)
		g.Ports = append(g.Ports, TargetPorts(service)...)
	}
	g.Ports = SortPorts(g.Ports)
	return g, err
}

// SortPorts sorts ports and removes duplicates, so that a policy does not change with the order of a cache.
func SortPorts(ports []networkingv1.NetworkPolicyPort) []networkingv1.NetworkPolicyPort {
	name := func(p networkingv1.NetworkPolicyPort) string { return string(*p.Protocol) + p.Port.String() }
	slices.SortFunc(ports, func(a, b networkingv1.NetworkPolicyPort) int { return cmp.Compare(name(a), name(b)) })
	return slices.CompactFunc(ports, func(a, b networkingv1.NetworkPolicyPort) bool { return name(a) == name(b) })
}

// SharedServices allows traffic to each of a profile's shared Services that exists.
func (c Cluster) SharedServices(ctx context.Context, live client.Reader, profile *infrav1.TenantProfileSpec) (grants []Grant, err error) {
	for _, name := range profile.Services.Shared {
		service := &corev1.Service{}
		if err := live.Get(ctx, client.ObjectKey{Namespace: name.Namespace, Name: name.Name}, service); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		grant, err := c.ServiceBackends(ctx, live, service)
		if err != nil {
			return nil, err
		}
		grants = append(grants, grant)
	}
	return grants, nil
}

// Endpoints returns the addresses and ports in a Service's EndpointSlices.
func Endpoints(ctx context.Context, live client.Reader, service client.ObjectKey) (*netipx.IPSet, []networkingv1.NetworkPolicyPort, error) {
	var list discoveryv1.EndpointSliceList
	err := live.List(ctx, &list, client.InNamespace(service.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: service.Name})
	var addresses []string
	var ports []networkingv1.NetworkPolicyPort
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			addresses = append(addresses, endpoint.Addresses...)
		}
		ports = append(ports, SlicePorts(&slice)...)
	}
	return Parse(addresses...), ports, err
}

// SlicePorts returns the ports at which a slice's endpoints answer.
func SlicePorts(slice *discoveryv1.EndpointSlice) (ports []networkingv1.NetworkPolicyPort) {
	for _, port := range slice.Ports {
		if port.Port != nil {
			ports = append(ports, Ports(ptr.Deref(port.Protocol, corev1.ProtocolTCP), *port.Port)...)
		}
	}
	return ports
}
