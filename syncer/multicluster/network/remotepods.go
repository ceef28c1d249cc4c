package network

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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networkpolicy"
)

// remotePods implements networkpolicy.RemotePods with the tenant's peer addresses.
type remotePods struct{}

func (remotePods) Addresses(s *engine.Session) []string { return peeraddresses.RemotePods(s).All() }

// Peers trusts only the peer addresses, because a tenant can write any address in its pod's status.
func (remotePods) Peers(s *engine.Session, namespace string, peers []networkingv1.NetworkPolicyPeer) (blocks []networkingv1.NetworkPolicyPeer) {
	remote := peeraddresses.RemotePods(s)
	if len(remote) == 0 {
		return nil
	}
	var addresses []string
	for _, peer := range peers {
		for _, pod := range selectedPods(s, namespace, peer) {
			for _, address := range resources.HeldAddresses(pod) {
				if !placement.OwnsPod(s, pod) && remote.Has(address) {
					addresses = append(addresses, address.String())
				}
			}
		}
	}
	for _, cidr := range netpol.CIDRs(netpol.Parse(addresses...)) {
		blocks = append(blocks, networkingv1.NetworkPolicyPeer{IPBlock: &networkingv1.IPBlock{CIDR: cidr}})
	}
	return blocks
}

// selectedPods returns the tenant's pods that a peer of a policy in that namespace names.
func selectedPods(s *engine.Session, namespace string, peer networkingv1.NetworkPolicyPeer) (pods []*corev1.Pod) {
	if peer.PodSelector == nil && peer.NamespaceSelector == nil {
		return nil
	}
	for _, in := range engine.Namespaces.In(s.Tenant).List("") {
		if peer.NamespaceSelector == nil && in.Name == namespace || networkpolicy.Matches(peer.NamespaceSelector, in.Labels) {
			pods = append(pods, resources.Pods.In(s.Tenant).List(in.Name)...)
		}
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		return peer.PodSelector != nil && !networkpolicy.Matches(peer.PodSelector, pod.Labels)
	})
}

// remotePodWatches enqueue the policies when the pods that their rules select may have changed.
func remotePodWatches() []engine.Watch {
	enqueue := func(s *engine.Session) { networkpolicy.Policies.EnqueueAll(s, "") }
	return []engine.Watch{
		resources.Pods.WatchTenant(func(s *engine.Session, c engine.Change[*corev1.Pod]) {
			if len(s.Clusters().Targets()) > 0 && !c.Added && !c.Gone && !placement.OwnsPod(s, c.Now) &&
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
