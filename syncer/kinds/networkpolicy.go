package kinds

import (
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// NetworkPolicies go down, with namespace selectors that pick only among the tenant's namespaces. The tenant's DNS
// needs no translation: it runs in the mapped kube-system, with the usual label.
var networkPolicies = engine.Down[*networkingv1.NetworkPolicy]{
	Resource: engine.Resource[*networkingv1.NetworkPolicy]{
		GroupVersionResource: networkingv1.SchemeGroupVersion.WithResource("networkpolicies"), Kind: "NetworkPolicy",
	},
	Fill: func(t *engine.Tenant, below, original *networkingv1.NetworkPolicy) error {
		if err := t.Policy.CheckNetworkPolicy(&original.Spec); err != nil {
			return err
		}
		below.Spec = *original.Spec.DeepCopy()
		for _, rule := range below.Spec.Ingress {
			confinePeers(t.Settings, rule.From)
		}
		for _, rule := range below.Spec.Egress {
			confinePeers(t.Settings, rule.To)
		}
		return nil
	},
}.Kind()

func confinePeers(s engine.Settings, peers []networkingv1.NetworkPolicyPeer) {
	for i, peer := range peers {
		peers[i].NamespaceSelector = s.NamespaceSelector(peer.NamespaceSelector)
	}
}
