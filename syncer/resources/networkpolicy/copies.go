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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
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

// copyName keeps a tenant's policy from taking the place of one of ours.
func copyName(name string) string {
	if strings.HasPrefix(name, ownPrefix) || strings.HasPrefix(name, mapping.Own("copy-")) {
		return mapping.Data(name)
	}
	return name
}

// copies returns the kind that sends the tenant's policies down.
func (f *fence) copies() engine.Controller {
	kind := engine.ToSuper[*networkingv1.NetworkPolicy]{
		Resource: Policies, Rename: copyName, Fill: f.fill,
		Select: func(s *engine.Session, policy *networkingv1.NetworkPolicy) bool {
			return placement.Selects(s, policy.Namespace, &policy.Spec.PodSelector)
		},
		Reads: []engine.CacheRef{
			node.Nodes.SuperCache(), resources.EndpointSlices.SuperCache(), resources.Ingresses.SuperCache(),
			resources.Pods.SuperCache(), resources.Services.SuperCache(),
		},
		Watches: append(peerWatches(), Policies.WatchSuper(enqueueBlockMembers), placement.OnGuests(Policies)),
	}.Controller()
	send := kind.Reconcile
	kind.Reconcile = func(ctx context.Context, s *engine.Session, key engine.Key) error {
		// This comes after the write, so that running pods are cut off only if that fails.
		defer f.enqueueSubjects(s, key)
		if _, err := f.boundary(ctx, s); err != nil {
			return err
		}
		err := send(ctx, s, key)
		if !engine.Refused(err) {
			return err
		}
		if failure := withdraw(ctx, s, key); failure != nil {
			// It must not count as a refusal, after which pods start.
			return fmt.Errorf("%w for the old rules of the refused NetworkPolicy %q to go: %s", engine.ErrWait, key.Name, failure.Error())
		}
		return err
	}
	return kind
}

// withdraw takes the rules from the copy of a policy whose change is refused, as the tenant may no longer want them.
func withdraw(ctx context.Context, s *engine.Session, key engine.Key) error {
	below := Policies.In(s.Super)
	stale, ok := below.Get(s.Namespace(key.Namespace), copyName(key.Name))
	if !ok || !metav1.HasAnnotation(stale.ObjectMeta, keys.UID) || len(stale.Spec.Ingress)+len(stale.Spec.Egress) == 0 {
		return nil
	}
	closed := stale.DeepCopy()
	closed.Spec.Ingress, closed.Spec.Egress = nil, nil
	delete(closed.Annotations, keys.Hash)
	_, err := below.Patch(ctx, stale, closed)
	if engine.Refused(err) {
		return below.Delete(ctx, stale)
	}
	return err
}

func (f *fence) fill(s *engine.Session, below, original *networkingv1.NetworkPolicy) error {
	if err := s.Policy.CheckNetworkPolicy(&original.Spec); err != nil {
		return err
	}
	below.Spec = *original.Spec.DeepCopy()
	// The tenant's DNS needs no translation: it runs in the mapped kube-system, with the usual label.
	toSuper := func(peers []networkingv1.NetworkPolicyPeer) []networkingv1.NetworkPolicyPeer {
		distant := distantPeers(s, original.Namespace, peers)
		for i, peer := range peers {
			peers[i].NamespaceSelector = s.NamespaceSelector(peer.NamespaceSelector)
		}
		return append(peers, distant...)
	}
	for i, rule := range below.Spec.Ingress {
		below.Spec.Ingress[i].From = toSuper(rule.From)
	}
	for i, rule := range below.Spec.Egress {
		below.Spec.Egress[i].To = toSuper(rule.To)
	}
	if b := f.known.Load(); b != nil {
		if s.InTarget() && original.Namespace == metav1.NamespaceSystem {
			// A rule of the tenant's must not open what the probe expects to be closed.
			selector := &below.Spec.PodSelector
			selector.MatchExpressions = append(selector.MatchExpressions, netpol.WithoutLabels(keys.NetworkProbe).MatchExpressions...)
		}
		b.narrow(&below.Spec, publishedPorts(s, original.Namespace))
	}
	return nil
}
