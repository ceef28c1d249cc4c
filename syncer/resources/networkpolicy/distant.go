package networkpolicy

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/peeraddresses"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// distantPeers returns, by their addresses, the pods in other clusters that a rule's selectors pick. A tenant can write
// any address on its pod, so only those of the roster count.
func distantPeers(s *engine.Session, namespace string, peers []networkingv1.NetworkPolicyPeer) (distant []networkingv1.NetworkPolicyPeer) {
	beyond := peeraddresses.RemotePods(s)
	if len(beyond) == 0 {
		return nil
	}
	var addresses []string
	for _, peer := range peers {
		for _, pod := range picked(s, namespace, peer) {
			for _, address := range resources.HeldAddresses(pod) {
				if !placement.Holds(s, pod) && beyond.Has(address) {
					addresses = append(addresses, address.String())
				}
			}
		}
	}
	for _, cidr := range netpol.CIDRs(netpol.Parse(addresses...)) {
		distant = append(distant, networkingv1.NetworkPolicyPeer{IPBlock: &networkingv1.IPBlock{CIDR: cidr}})
	}
	return distant
}

// picked returns the tenant's pods that a peer of a policy in that namespace names.
func picked(s *engine.Session, namespace string, peer networkingv1.NetworkPolicyPeer) (pods []*corev1.Pod) {
	if peer.PodSelector == nil && peer.NamespaceSelector == nil {
		return nil
	}
	for _, in := range engine.Namespaces.In(s.Tenant).List("") {
		if peer.NamespaceSelector == nil && in.Name == namespace || picks(peer.NamespaceSelector, in.Labels) {
			pods = append(pods, resources.Pods.In(s.Tenant).List(in.Name)...)
		}
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return peer.PodSelector != nil && !picks(peer.PodSelector, pod.Labels) })
}

// peerWatches hear of what distantPeers depends on.
func peerWatches() []engine.Watch {
	enqueue := func(s *engine.Session) { Policies.EnqueueAll(s, "") }
	return []engine.Watch{
		peeraddresses.OnChange(enqueue),
		resources.Pods.WatchTenant(func(s *engine.Session, c engine.Change[*corev1.Pod]) {
			if len(s.Clusters().Targets()) > 0 && !c.Added && !c.Gone && !placement.Holds(s, c.Now) &&
				(!maps.Equal(c.Old.Labels, c.Now.Labels) || !slices.Equal(c.Old.Status.PodIPs, c.Now.Status.PodIPs)) {
				enqueue(s)
			}
		}),
		engine.Namespaces.WatchTenant(func(s *engine.Session, c engine.Change[*corev1.Namespace]) {
			if !c.Added && !c.Gone && !maps.Equal(c.Old.Labels, c.Now.Labels) && peeraddresses.Of(s) != nil {
				enqueue(s)
			}
		}),
	}
}
