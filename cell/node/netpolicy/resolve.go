package netpolicy

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"net/netip"
	"slices"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// maxSteps bounds what one pod's policies may cost the node, which serves all tenants. A step is a pod or a namespace that
// one peer is held against.
const maxSteps = 2_000_000

// ErrTooLarge is returned for policies that pass maxSteps.
var ErrTooLarge = errors.New("they have too many peers for the cluster's pods")

// Resolver reads from caches.
type Resolver struct {
	// Client has the NetworkPolicies and namespaces.
	Client client.Reader
	// Pods returns those of a namespace.
	Pods func(ctx context.Context, namespace string) ([]*corev1.Pod, error)
}

// Resolve returns a pod's rules, and the namespaces on whose pods they depend. With an error, the rules allow nothing in a
// direction that a policy may close.
func (r Resolver) Resolve(ctx context.Context, pod *corev1.Pod, ofTenant bool) (*Rules, sets.Set[string], error) {
	// As on a node, no policy applies to a pod on the host's network.
	if pod.Spec.HostNetwork {
		return &Rules{}, nil, nil
	}
	var all networkingv1.NetworkPolicyList
	if err := r.Client.List(ctx, &all, client.InNamespace(pod.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return &Rules{Direction{Isolated: true}, Direction{Isolated: true}}, nil, err
	}
	policies := slices.DeleteFunc(all.Items, func(p networkingv1.NetworkPolicy) bool {
		return !selector(&p.Spec.PodSelector).Matches(labels.Set(pod.Labels))
	})
	slices.SortFunc(policies, func(a, b networkingv1.NetworkPolicy) int { return cmp.Compare(a.Name, b.Name) })
	closed := isolation(pod, policies, ofTenant)

	rules, s := closed, &search{Resolver: r, pod: pod, read: sets.New[string]()}
	for _, policy := range policies {
		if rules.Ingress.Isolated && slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeIngress) {
			for _, written := range policy.Spec.Ingress {
				rules.Ingress.rules = append(rules.Ingress.rules, s.ingress(ctx, written)...)
			}
		}
		if rules.Egress.Isolated && slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeEgress) {
			for _, written := range policy.Spec.Egress {
				rules.Egress.rules = append(rules.Egress.rules, s.egress(ctx, written)...)
			}
		}
	}
	if s.err != nil {
		return &closed, s.read, s.err
	}
	return &rules, s.read, nil
}

// isolation closes a tenant's pod only for the tenant's own policies. The syncer's labels tell of those that have no copy,
// or none in the cache yet. Its own policies are for pods that share a node.
func isolation(pod *corev1.Pod, policies []networkingv1.NetworkPolicy, ofTenant bool) Rules {
	isolated := func(direction networkingv1.PolicyType, label string) Direction {
		return Direction{Isolated: pod.Labels[label] != "" || slices.ContainsFunc(policies, func(p networkingv1.NetworkPolicy) bool {
			return slices.Contains(p.Spec.PolicyTypes, direction) && (!ofTenant || metav1.HasAnnotation(p.ObjectMeta, keys.UID))
		})}
	}
	return Rules{isolated(networkingv1.PolicyTypeIngress, keys.IngressPolicySelected), isolated(networkingv1.PolicyTypeEgress, keys.EgressPolicySelected)}
}

// search is one Resolve. After its first error it finds no more pods.
type search struct {
	Resolver
	pod   *corev1.Pod
	read  sets.Set[string]
	steps int
	err   error
}

func (s *search) ingress(ctx context.Context, written networkingv1.NetworkPolicyIngressRule) []rule {
	ports := slices.Concat(numbered(written.Ports), named(written.Ports, s.pod))
	if len(ports) == 0 && len(written.Ports) > 0 {
		return nil
	}
	pods := s.selected(ctx, written.From)
	r := newRule(blocks(written.From), pods, ports)
	// A cloud's firewall may have one cell call another from its VM's first address.
	var vms []string
	for _, pod := range pods {
		if pod.Spec.NodeName == names.CellNode && len(pod.Status.PodIPs) > 0 {
			vms = append(vms, pod.Status.HostIP)
		}
	}
	r.addresses, r.anyone = netpol.Union(r.addresses, netpol.Parse(vms...)), len(written.From) == 0
	return []rule{r}
}

func (s *search) egress(ctx context.Context, written networkingv1.NetworkPolicyEgressRule) (rules []rule) {
	addresses, pods, ports := blocks(written.To), s.selected(ctx, written.To), numbered(written.Ports)
	if len(ports) > 0 || len(written.Ports) == 0 {
		r := newRule(addresses, pods, ports)
		r.anyone = len(written.To) == 0
		rules = append(rules, r)
	}
	if len(ports) == len(written.Ports) {
		return rules
	}
	// A name means a different number in each pod that is dialled.
	if len(addresses.Ranges()) > 0 {
		for _, pod := range s.selected(ctx, []networkingv1.NetworkPolicyPeer{{NamespaceSelector: &metav1.LabelSelector{}}}) {
			if len(written.To) == 0 || slices.ContainsFunc(addressesOf(pod), addresses.Contains) {
				pods = append(pods, pod)
			}
		}
	}
	if !s.spend(len(pods) * len(written.Ports)) {
		return nil
	}
	byPort := map[link.Ports][]*corev1.Pod{}
	for _, pod := range pods {
		for _, port := range named(written.Ports, pod) {
			byPort[port] = append(byPort[port], pod)
		}
	}
	for _, port := range slices.SortedFunc(maps.Keys(byPort), func(a, b link.Ports) int {
		return cmp.Or(cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.First, b.First))
	}) {
		rules = append(rules, newRule(nil, byPort[port], []link.Ports{port}))
	}
	return rules
}

func (s *search) spend(steps int) bool {
	if s.steps += steps; s.steps > maxSteps {
		s.err = cmp.Or(s.err, ErrTooLarge)
	}
	return s.err == nil
}

// selected returns the pods that the peers' selectors pick.
func (s *search) selected(ctx context.Context, peers []networkingv1.NetworkPolicyPeer) (pods []*corev1.Pod) {
	for _, peer := range peers {
		if peer.IPBlock != nil {
			continue
		}
		wanted := selector(cmp.Or(peer.PodSelector, &metav1.LabelSelector{}))
		for _, namespace := range s.namespaces(ctx, peer.NamespaceSelector) {
			s.read.Insert(namespace)
			there, err := s.Pods(ctx, namespace)
			s.err = cmp.Or(s.err, err)
			if !s.spend(len(there)) {
				return nil
			}
			for _, pod := range there {
				// A finished pod still shows the address that it gave back.
				if !pod.Spec.HostNetwork && !podspec.Finished(pod) && wanted.Matches(labels.Set(pod.Labels)) {
					pods = append(pods, pod)
				}
			}
		}
	}
	return pods
}

func (s *search) namespaces(ctx context.Context, written *metav1.LabelSelector) (found []string) {
	if s.err != nil {
		return nil
	}
	if written == nil {
		return []string{s.pod.Namespace}
	}
	var all corev1.NamespaceList
	s.err = s.Client.List(ctx, &all, client.UnsafeDisableDeepCopy)
	if !s.spend(len(all.Items)) {
		return nil
	}
	wanted := selector(written)
	for i := range all.Items {
		if wanted.Matches(labels.Set(all.Items[i].Labels)) {
			found = append(found, all.Items[i].Name)
		}
	}
	return found
}

// selector picks nothing if it is not valid, which the API server sees to.
func selector(written *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

// blocks returns the addresses that the peers name. No peers name all.
func blocks(peers []networkingv1.NetworkPolicyPeer) *netipx.IPSet {
	if len(peers) == 0 {
		return netpol.Parse("0.0.0.0/0", "::/0")
	}
	var all []*netipx.IPSet
	for _, peer := range peers {
		if peer.IPBlock != nil {
			all = append(all, netpol.Block(peer.IPBlock))
		}
	}
	return netpol.Union(all...)
}

func newRule(addresses *netipx.IPSet, pods []*corev1.Pod, ports []link.Ports) rule {
	r := rule{pods: sets.New[types.UID](), ports: ports}
	var own []string
	for _, pod := range pods {
		if pod.Spec.NodeName == names.CellNode {
			r.pods.Insert(pod.UID)
		}
		for _, ip := range pod.Status.PodIPs {
			own = append(own, ip.IP)
		}
	}
	r.addresses = netpol.Union(addresses, netpol.Parse(own...))
	return r
}

func addressesOf(pod *corev1.Pod) (addresses []netip.Addr) {
	for _, ip := range pod.Status.PodIPs {
		if address, err := netip.ParseAddr(ip.IP); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// numbered returns those of the ports that have no name.
func numbered(written []networkingv1.NetworkPolicyPort) (ports []link.Ports) {
	for _, p := range written {
		protocol := ptr.Deref(p.Protocol, corev1.ProtocolTCP)
		if p.Port == nil {
			ports = append(ports, link.Ports{Protocol: protocol, Last: math.MaxUint16})
		} else if p.Port.Type == intstr.Int {
			ports = append(ports, link.Ports{Protocol: protocol, First: uint16(p.Port.IntVal), Last: uint16(ptr.Deref(p.EndPort, p.Port.IntVal))})
		}
	}
	return ports
}

// named returns the numbers that a pod has for the others.
func named(written []networkingv1.NetworkPolicyPort, pod *corev1.Pod) (ports []link.Ports) {
	for _, p := range written {
		if p.Port == nil || p.Port.Type != intstr.String {
			continue
		}
		for c := range podspec.Containers(&pod.Spec) {
			for _, has := range c.Ports {
				if has.Name == p.Port.StrVal && has.Protocol == ptr.Deref(p.Protocol, corev1.ProtocolTCP) {
					ports = append(ports, link.Ports{Protocol: has.Protocol, First: uint16(has.ContainerPort), Last: uint16(has.ContainerPort)})
				}
			}
		}
	}
	return ports
}
