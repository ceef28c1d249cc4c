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

// maxSteps limits the work for one pod's policies, because the cell node serves all tenants. A step is one match of a
// peer against a pod or a namespace.
const maxSteps = 2_000_000

// ErrTooLarge is returned for policies that exceed maxSteps.
var ErrTooLarge = errors.New("they have too many peers for the cluster's pods")

// Resolver turns the NetworkPolicies that select a pod into Rules. It reads only from caches.
type Resolver struct {
	// Client has the NetworkPolicies and namespaces.
	Client client.Reader
	// Pods returns the pods of a namespace.
	Pods func(ctx context.Context, namespace string) ([]*corev1.Pod, error)
}

// Resolve returns a pod's rules, and the namespaces whose pods they depend on. On an error, the rules deny all traffic
// in each direction that a policy may isolate.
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
			for _, spec := range policy.Spec.Ingress {
				rules.Ingress.rules = append(rules.Ingress.rules, s.ingress(ctx, spec)...)
			}
		}
		if rules.Egress.Isolated && slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeEgress) {
			for _, spec := range policy.Spec.Egress {
				rules.Egress.rules = append(rules.Egress.rules, s.egress(ctx, spec)...)
			}
		}
	}
	if s.err != nil {
		return &closed, s.read, s.err
	}
	return &rules, s.read, nil
}

// isolation returns the directions in which a pod is isolated. For a tenant's pod only the tenant's own policies count,
// because the provider's isolation policies are meant for shared nodes. The syncer's labels cover a tenant's policy
// that has no copy, or none in the cache yet.
func isolation(pod *corev1.Pod, policies []networkingv1.NetworkPolicy, ofTenant bool) Rules {
	isolated := func(direction networkingv1.PolicyType, label string) Direction {
		return Direction{Isolated: pod.Labels[label] != "" || slices.ContainsFunc(policies, func(p networkingv1.NetworkPolicy) bool {
			return slices.Contains(p.Spec.PolicyTypes, direction) && (!ofTenant || metav1.HasAnnotation(p.ObjectMeta, keys.UID))
		})}
	}
	return Rules{isolated(networkingv1.PolicyTypeIngress, keys.IngressPolicySelected), isolated(networkingv1.PolicyTypeEgress, keys.EgressPolicySelected)}
}

// search is the state of one call to Resolve. After its first error it finds no more pods.
type search struct {
	Resolver
	pod   *corev1.Pod
	read  sets.Set[string]
	steps int
	err   error
}

func (s *search) ingress(ctx context.Context, spec networkingv1.NetworkPolicyIngressRule) []rule {
	ports := slices.Concat(numbered(spec.Ports), named(spec.Ports, s.pod))
	if len(ports) == 0 && len(spec.Ports) > 0 {
		return nil
	}
	pods := s.selected(ctx, spec.From)
	r := newRule(blocks(spec.From), pods, ports)
	// In some clouds a cell calls other cells from its VM's primary address.
	var vms []string
	for _, pod := range pods {
		if pod.Spec.NodeName == names.CellNode && len(pod.Status.PodIPs) > 0 {
			vms = append(vms, pod.Status.HostIP)
		}
	}
	r.addresses, r.anyone = netpol.Union(r.addresses, netpol.Parse(vms...)), len(spec.From) == 0
	return []rule{r}
}

func (s *search) egress(ctx context.Context, spec networkingv1.NetworkPolicyEgressRule) (rules []rule) {
	addresses, pods, ports := blocks(spec.To), s.selected(ctx, spec.To), numbered(spec.Ports)
	if len(ports) > 0 || len(spec.Ports) == 0 {
		r := newRule(addresses, pods, ports)
		r.anyone = len(spec.To) == 0
		rules = append(rules, r)
	}
	if len(ports) == len(spec.Ports) {
		return rules
	}
	// A named port can have a different number in each destination pod.
	if len(addresses.Ranges()) > 0 {
		for _, pod := range s.selected(ctx, []networkingv1.NetworkPolicyPeer{{NamespaceSelector: &metav1.LabelSelector{}}}) {
			if len(spec.To) == 0 || slices.ContainsFunc(addressesOf(pod), addresses.Contains) {
				pods = append(pods, pod)
			}
		}
	}
	if !s.spend(len(pods) * len(spec.Ports)) {
		return nil
	}
	byPort := map[link.Ports][]*corev1.Pod{}
	for _, pod := range pods {
		for _, port := range named(spec.Ports, pod) {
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
				// A finished pod's status still shows an address that it has released.
				if !pod.Spec.HostNetwork && !podspec.Finished(pod) && wanted.Matches(labels.Set(pod.Labels)) {
					pods = append(pods, pod)
				}
			}
		}
	}
	return pods
}

func (s *search) namespaces(ctx context.Context, spec *metav1.LabelSelector) (found []string) {
	if s.err != nil {
		return nil
	}
	if spec == nil {
		return []string{s.pod.Namespace}
	}
	var all corev1.NamespaceList
	s.err = s.Client.List(ctx, &all, client.UnsafeDisableDeepCopy)
	if !s.spend(len(all.Items)) {
		return nil
	}
	wanted := selector(spec)
	for i := range all.Items {
		if wanted.Matches(labels.Set(all.Items[i].Labels)) {
			found = append(found, all.Items[i].Name)
		}
	}
	return found
}

// selector parses a label selector. An invalid one, which the API server would reject, selects nothing.
func selector(spec *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(spec)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

// blocks returns the addresses in the peers' ipBlocks. An empty list of peers means every address.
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

// numbered returns the ports that are given by number.
func numbered(spec []networkingv1.NetworkPolicyPort) (ports []link.Ports) {
	for _, p := range spec {
		protocol := ptr.Deref(p.Protocol, corev1.ProtocolTCP)
		if p.Port == nil {
			ports = append(ports, link.Ports{Protocol: protocol, Last: math.MaxUint16})
		} else if p.Port.Type == intstr.Int {
			ports = append(ports, link.Ports{Protocol: protocol, First: uint16(p.Port.IntVal), Last: uint16(ptr.Deref(p.EndPort, p.Port.IntVal))})
		}
	}
	return ports
}

// named looks up, in the pod, the ports that are given by name.
func named(spec []networkingv1.NetworkPolicyPort, pod *corev1.Pod) (ports []link.Ports) {
	for _, p := range spec {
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
