package fence

import (
	"context"
	"errors"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/site"
)

var policies = engine.Resource[*networkingv1.NetworkPolicy]{
	GroupVersionResource: networkingv1.SchemeGroupVersion.WithResource("networkpolicies"), Kind: "NetworkPolicy",
}

// copyName keeps a tenant's policy from taking the place of one of ours.
func copyName(name string) string {
	if strings.HasPrefix(name, ownPrefix) || strings.HasPrefix(name, mapping.Own("copy-")) {
		return mapping.Data(name)
	}
	return name
}

// copies returns the kind that sends the tenant's policies down.
func (f *fence) copies() engine.Kind {
	kind := engine.Down[*networkingv1.NetworkPolicy]{
		Resource: policies, Rename: copyName, Fill: f.fill,
		Select: func(t *engine.Tenant, policy *networkingv1.NetworkPolicy) bool {
			return site.Selects(t, policy.Namespace, &policy.Spec.PodSelector)
		},
		Watches: append(peerWatches(), policies.Below(enqueueSelected), site.OnGuests(policies)),
	}.Kind()
	send := kind.Reconcile
	kind.Reconcile = func(ctx context.Context, t *engine.Tenant, key engine.Key) error {
		b, err := f.boundary(ctx, t)
		if err != nil {
			return err
		}
		if err = send(ctx, t, key); b == nil || !engine.Refused(err) {
			return err
		}
		// A refusal leaves the copy as it was, which must not be a way to keep what a narrower boundary takes away. It
		// loses only its rules, as without it its pods would have our whole allowance.
		stale, ok := policies.In(t.Below).Get(t.Namespace(key.Namespace), copyName(key.Name))
		if ok && metav1.HasAnnotation(stale.ObjectMeta, keys.UID) && stale.Annotations[keys.Boundary] != b.digest && len(stale.Spec.Ingress)+len(stale.Spec.Egress) > 0 {
			closed := stale.DeepCopy()
			closed.Spec.Ingress, closed.Spec.Egress = nil, nil
			delete(closed.Annotations, keys.Hash)
			_, failure := policies.In(t.Below).Patch(ctx, stale, closed)
			return errors.Join(err, failure)
		}
		return err
	}
	return kind
}

func (f *fence) fill(t *engine.Tenant, below, original *networkingv1.NetworkPolicy) error {
	if err := t.Policy.CheckNetworkPolicy(&original.Spec); err != nil {
		return err
	}
	below.Spec = *original.Spec.DeepCopy()
	// The tenant's DNS needs no translation: it runs in the mapped kube-system, with the usual label.
	translate := func(peers []networkingv1.NetworkPolicyPeer) []networkingv1.NetworkPolicyPeer {
		distant := distantPeers(t, original.Namespace, peers)
		for i, peer := range peers {
			peers[i].NamespaceSelector = t.NamespaceSelector(peer.NamespaceSelector)
		}
		return append(peers, distant...)
	}
	for i, rule := range below.Spec.Ingress {
		below.Spec.Ingress[i].From = translate(rule.From)
	}
	for i, rule := range below.Spec.Egress {
		below.Spec.Egress[i].To = translate(rule.To)
	}
	if b := f.known.Load(); b != nil {
		metav1.SetMetaDataAnnotation(&below.ObjectMeta, keys.Boundary, b.digest)
		b.narrow(&below.Spec, publishedPorts(t, original.Namespace))
	}
	return nil
}
