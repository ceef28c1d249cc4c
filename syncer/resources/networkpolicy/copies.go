package networkpolicy

import (
	"context"
	"fmt"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// Policies are the tenant's NetworkPolicies, their copies, and the isolation policies.
var Policies = engine.Resource[*networkingv1.NetworkPolicy]{
	GroupVersionResource: networkingv1.SchemeGroupVersion.WithResource("networkpolicies"), Kind: "NetworkPolicy",
	Indexes: map[string]func(*networkingv1.NetworkPolicy) []string{withBlocks: hasBlocks, byBlockLabel: blockLabelsOf},
	// The isolation policies must not depend on the tenant's leaving room for them.
	Quota: engine.QuotaRules{Exempt: func(_, now client.Object) bool {
		_, isCopy := now.GetAnnotations()[keys.UID]
		return !isCopy
	}},
}

// copyName keeps a tenant's policy from taking the place of an isolation policy.
func copyName(name string) string {
	if strings.HasPrefix(name, ownPrefix) || strings.HasPrefix(name, mapping.Own("copy-")) {
		return mapping.Data(name)
	}
	return name
}

// copyController copies the tenant's policies to the super cluster.
func (iso *isolator) copyController() engine.Controller {
	c := engine.ToSuper[*networkingv1.NetworkPolicy]{
		Resource: Policies, Rename: copyName, Select: iso.Cluster.Needs, Fill: iso.fill,
		Reads:   []engine.CacheRef{resources.Pods.TenantCache()},
		Watches: []engine.Watch{Policies.WatchSuper(enqueueBlockMembers)},
	}.Controller()
	reconcile := c.Reconcile
	c.Reconcile = func(ctx context.Context, s *engine.Session, key engine.Key) error {
		// This comes after the write, so that running pods are cut off only if that fails.
		defer iso.enqueueSubjects(s, key)
		if _, err := iso.boundary(ctx, s); err != nil {
			return err
		}
		err := reconcile(ctx, s, key)
		if !engine.Refused(err) {
			return err
		}
		if failure := withdraw(ctx, s, key); failure != nil {
			// This failure must not count as a refusal, after which pods start.
			return fmt.Errorf("%w for the old rules of the refused NetworkPolicy %q to go: %s", engine.ErrWait, key.Name, failure.Error())
		}
		return err
	}
	return c
}

// withdraw takes the rules from the copy of a policy whose change is refused, as the tenant may no longer want them.
func withdraw(ctx context.Context, s *engine.Session, key engine.Key) error {
	copies := Policies.In(s.Super)
	stale, ok := copies.Get(s.Namespace(key.Namespace), copyName(key.Name))
	if !ok || !metav1.HasAnnotation(stale.ObjectMeta, keys.UID) || len(stale.Spec.Ingress)+len(stale.Spec.Egress) == 0 {
		return nil
	}
	closed := stale.DeepCopy()
	closed.Spec.Ingress, closed.Spec.Egress = nil, nil
	delete(closed.Annotations, keys.Hash)
	_, err := copies.Patch(ctx, stale, closed)
	if engine.Refused(err) {
		return copies.Delete(ctx, stale)
	}
	return err
}

func (iso *isolator) fill(s *engine.Session, copied, original *networkingv1.NetworkPolicy) error {
	if err := s.Policy.CheckNetworkPolicy(&original.Spec); err != nil {
		return err
	}
	copied.Spec = *original.Spec.DeepCopy()
	// The tenant's DNS needs no translation: it runs in the mapped kube-system, with the usual label.
	toSuper := func(peers []networkingv1.NetworkPolicyPeer) []networkingv1.NetworkPolicyPeer {
		remote := iso.Remote.Peers(s, original.Namespace, peers)
		for i, peer := range peers {
			peers[i].NamespaceSelector = s.NamespaceSelector(peer.NamespaceSelector)
		}
		return append(peers, remote...)
	}
	for i, rule := range copied.Spec.Ingress {
		copied.Spec.Ingress[i].From = toSuper(rule.From)
	}
	for i, rule := range copied.Spec.Egress {
		copied.Spec.Egress[i].To = toSuper(rule.To)
	}
	if b := iso.current.Load(); b != nil {
		selector := &copied.Spec.PodSelector
		selector.MatchExpressions = append(selector.MatchExpressions, iso.Cluster.Exemptions(original.Namespace)...)
		b.narrow(&copied.Spec, openPorts(iso.Cluster.Openings(s, original.Namespace)))
	}
	return nil
}
