package networkpolicy

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/cache"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/service"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

const namespaceControllerName = "IsolationPolicies"

// ownPrefix begins the name of each isolation policy.
var ownPrefix = mapping.Own("network-")

// ProbePolicy names the policy of a probe's pod. Whoever runs that probe writes it, and this package leaves it alone.
var ProbePolicy = ownPrefix + "probe"

// deny is written last, so a namespace that has it has the others too.
var deny = ownPrefix + "deny"

// A tenant that is not isolated has these in place of deny, in that order, where it has policies of its own.
var policedIngress, policedEgress = ownPrefix + "policed-ingress", ownPrefix + "policed-egress"

func namespaceKey(namespace string) engine.Key {
	return engine.Key{Controller: namespaceControllerName, Namespace: namespace}
}

// Ensure returns nil once a pod may start in the super namespace of a tenant's namespace.
func Ensure(ctx context.Context, s *engine.Session, namespace string) error {
	last := deny
	if !s.Policy.Isolated() {
		if !hasPolicies(s, namespace) {
			return nil
		}
		last = policedEgress
	}
	if existing, ok := Policies.In(s.Super).Get(s.Namespace(namespace), last); ok && isIsolationPolicy(existing) {
		return nil
	}
	return s.Sync(ctx, namespaceKey(namespace))
}

func hasPolicies(s *engine.Session, namespace string) bool {
	return Policies.In(s.Tenant).Count(cache.NamespaceIndex, namespace) > 0
}

func isIsolationPolicy(policy *networkingv1.NetworkPolicy) bool {
	return strings.HasPrefix(policy.Name, ownPrefix) && !metav1.HasAnnotation(policy.ObjectMeta, keys.UID)
}

// EnqueueNamespace enqueues all policies that depend on the boundary or on the Services of one of the tenant's namespaces.
func EnqueueNamespace(s *engine.Session, namespace string) {
	if namespace == "" {
		return
	}
	s.Enqueue(namespaceKey(namespace))
	for _, policy := range Policies.In(s.Tenant).List(namespace) {
		s.Enqueue(Policies.Key(namespace, policy.Name))
	}
}

func (iso *isolator) namespaceController() engine.Controller {
	return engine.Controller{
		Name: namespaceControllerName, Reconcile: iso.reconcileNamespace,
		Reads: []engine.CacheRef{resources.Pods.TenantCache(), resources.Pods.SuperCache()},
		Watches: []engine.Watch{
			engine.Namespaces.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Namespace]) {
				if c.Added {
					s.Enqueue(namespaceKey(c.Now.Annotations[keys.Namespace]))
				}
			}),
			Policies.WatchTenant(func(s *engine.Session, c engine.Change[*networkingv1.NetworkPolicy]) {
				if (c.Added || c.Gone) && !s.Policy.Isolated() {
					s.Enqueue(namespaceKey(c.Last.Namespace))
				}
			}),
			Policies.WatchSuper(func(s *engine.Session, c engine.Change[*networkingv1.NetworkPolicy]) {
				if strings.HasPrefix(c.Last.Name, ownPrefix) {
					s.Enqueue(namespaceKey(c.Last.Annotations[keys.Namespace]))
				}
			}),
		},
	}
}

func (iso *isolator) reconcileNamespace(ctx context.Context, s *engine.Session, key engine.Key) error {
	namespace, ok := engine.Namespaces.In(s.Super).Get("", s.Namespace(key.Namespace))
	if !ok || namespace.DeletionTimestamp != nil {
		return nil
	}
	b, err := iso.boundary(ctx, s)
	if err != nil {
		return err
	}
	policies := Policies.In(s.Super)
	existing := slices.DeleteFunc(policies.List(namespace.Name), func(p *networkingv1.NetworkPolicy) bool {
		return !strings.HasPrefix(p.Name, ownPrefix) || p.Name == ProbePolicy
	})
	var wanted []*networkingv1.NetworkPolicy
	switch {
	case len(existing) == 0 && !mayHavePods(s, key.Namespace):
	case b != nil:
		wanted = b.policies(s.Settings, key.Namespace, iso.Cluster.Openings(s, key.Namespace))
	case hasPolicies(s, key.Namespace):
		wanted = append(wanted,
			denial(s.OwnMeta(key.Namespace, policedIngress), networkingv1.PolicyTypeIngress),
			denial(s.OwnMeta(key.Namespace, policedEgress), networkingv1.PolicyTypeEgress))
	}
	for _, want := range wanted {
		if _, err := policies.Put(ctx, want, func(stored, want *networkingv1.NetworkPolicy) { stored.Spec = want.Spec }); err != nil {
			return err
		}
	}
	// The denial goes first, or a tenant that is being opened would be closed for a moment.
	slices.SortFunc(existing, func(a, b *networkingv1.NetworkPolicy) int { return cmp.Compare(a.Name, b.Name) })
	for _, policy := range existing {
		if !slices.ContainsFunc(wanted, func(want *networkingv1.NetworkPolicy) bool { return want.Name == policy.Name }) {
			if err := policies.Delete(ctx, policy); err != nil {
				return err
			}
		}
	}
	return nil
}

// denial closes one direction of the pods that a policy of the tenant's selects, even if that policy has no copy.
func denial(meta metav1.ObjectMeta, direction networkingv1.PolicyType) *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{ObjectMeta: meta, Spec: networkingv1.NetworkPolicySpec{
		PodSelector: metav1.LabelSelector{MatchLabels: map[string]string{policedLabels[direction]: "true"}},
		PolicyTypes: []networkingv1.PolicyType{direction},
	}}
}

// mayHavePods spares the CNI the policies of namespaces that have never had a pod. A custom resource's controller may
// make pods that the syncer does not see.
func mayHavePods(s *engine.Session, namespace string) bool {
	return namespace == metav1.NamespaceSystem || len(s.Policy.CustomKinds) > 0 ||
		resources.Pods.In(s.Tenant).Count(cache.NamespaceIndex, namespace)+resources.Pods.In(s.Super).Count(cache.NamespaceIndex, s.Namespace(namespace)) > 0
}

// policies returns the isolation policies of one namespace.
func (b *boundary) policies(s translate.Settings, namespace string, open []Opening) (all []*networkingv1.NetworkPolicy) {
	add := func(name string, pods *metav1.LabelSelector, spec networkingv1.NetworkPolicySpec, types ...networkingv1.PolicyType) {
		spec.PodSelector, spec.PolicyTypes = *pods, types
		all = append(all, &networkingv1.NetworkPolicy{ObjectMeta: s.OwnMeta(namespace, name), Spec: spec})
	}
	in, out := networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress
	add(ownPrefix+"egress", netpol.WithoutLabels(keys.EgressPolicySelected), networkingv1.NetworkPolicySpec{Egress: netpol.Egress(b.egress...)}, out)
	add(ownPrefix+"ingress", netpol.WithoutLabels(keys.IngressPolicySelected), networkingv1.NetworkPolicySpec{Ingress: netpol.Ingress(b.ingress...)}, in)
	for _, o := range open {
		pods := netpol.WithoutLabels(keys.IngressPolicySelected)
		pods.MatchLabels = o.service.Spec.Selector
		anyone := netpol.Grant{Anywhere: true, Ports: o.ports}
		add(ownPrefix+"service-"+o.service.Name, pods, networkingv1.NetworkPolicySpec{Ingress: netpol.Ingress(anyone)}, in)
	}
	if namespace == metav1.NamespaceSystem {
		// CoreDNS forwards to its node's resolver, wherever that is.
		resolver := netpol.Grant{Anywhere: true, Ports: slices.Concat(netpol.Ports(corev1.ProtocolUDP, 53), netpol.Ports(corev1.ProtocolTCP, 53))}
		add(ownPrefix+"dns", &metav1.LabelSelector{MatchLabels: service.DNSPods()}, networkingv1.NetworkPolicySpec{Egress: netpol.Egress(resolver)}, out)
	}
	add(deny, &metav1.LabelSelector{}, networkingv1.NetworkPolicySpec{}, in, out)
	return all
}
