package networkpolicy

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// An ipBlock that holds pods' addresses cannot be copied as it is, because it would name the neighbours too. Nor can it become
// a list of the tenant's own addresses, which pass to other pods while the tenant is not synced. So the tenant's pods in
// a block get a label, and the block's copy selects by that.

// blocks are the ipBlocks of one rule.
type blocks struct {
	addresses *netipx.IPSet
	// services are the addresses that stand for the pods behind a cluster IP.
	services *netipx.IPSet
	// everyPod says that no pod can be outside them, and podRanges that they hold all that the nodes state.
	everyPod, podRanges bool
	// copies picks the tenant's pods in them, unless everyPod.
	copies []networkingv1.NetworkPolicyPeer
}

func (b *boundary) read(written []*networkingv1.IPBlock) blocks {
	var all, services []*netipx.IPSet
	var named blocks
	for _, block := range written {
		addresses := netpol.Block(block)
		all = append(all, addresses)
		// An exception may be meant for the pods behind a shared Service. The API server has no other address in the tenant.
		if len(block.Except) == 0 {
			services = append(services, addresses)
		} else if addresses.Contains(b.api) {
			services = append(services, netpol.Parse(b.api.String()))
		}
		if addresses.Overlaps(b.podSpace) {
			peer := netpol.TenantPods(b.tenant)[0]
			peer.PodSelector = &metav1.LabelSelector{MatchLabels: map[string]string{blockLabel(block): "true"}}
			named.copies = append(named.copies, peer)
		}
	}
	// Every pod has an address of the cluster's first family.
	family := netpol.Parse(netip.PrefixFrom(b.api, 0).String())
	named.addresses, named.services = netpol.Union(all...), netpol.Union(services...)
	named.podRanges = netpol.Covers(named.addresses, netpol.Intersection(b.podRanges, family))
	if named.everyPod = netpol.Covers(named.addresses, netpol.Intersection(b.podSpace, family)); named.everyPod {
		named.copies = nil
	}
	return named
}

// podsOf returns those of a grant's pods that the blocks hold, but for the ones that go by their labels.
func (b blocks) podsOf(grant netpol.Grant) []networkingv1.NetworkPolicyPeer {
	switch {
	case b.everyPod, b.services.Contains(grant.Service):
		return grant.Pods
	case !b.podRanges:
		return nil
	}
	pods := slices.Clone(grant.Pods)
	for i := range pods {
		// Of the tenant's namespaces that leaves its DNS, and what custom resources' controllers have made. A copy may be in a cell.
		if pods[i].PodSelector == nil {
			pods[i].PodSelector = netpol.WithoutLabels(keys.Shard)
		}
	}
	return pods
}

func blockLabel(block *networkingv1.IPBlock) string {
	return keys.IPBlockPrefix + translate.Hash(block)
}

func isBlockLabel(key string) bool { return strings.HasPrefix(key, keys.IPBlockPrefix) }

// The indexes of policies: whether an original has an ipBlock, and by which blocks' labels a copy selects.
const (
	withBlocks   = "ipBlocks"
	byBlockLabel = "ipBlockLabel"
)

func peersOf(policy *networkingv1.NetworkPolicy) (peers []networkingv1.NetworkPolicyPeer) {
	if policy == nil {
		return nil
	}
	for _, rule := range policy.Spec.Ingress {
		peers = append(peers, rule.From...)
	}
	for _, rule := range policy.Spec.Egress {
		peers = append(peers, rule.To...)
	}
	return peers
}

func hasBlocks(policy *networkingv1.NetworkPolicy) []string {
	if slices.ContainsFunc(peersOf(policy), func(peer networkingv1.NetworkPolicyPeer) bool { return peer.IPBlock != nil }) {
		return []string{withBlocks}
	}
	return nil
}

func blockLabelsOf(policy *networkingv1.NetworkPolicy) (values []string) {
	for _, peer := range peersOf(policy) {
		if peer.PodSelector == nil {
			continue
		}
		for key := range peer.PodSelector.MatchLabels {
			if isBlockLabel(key) {
				values = append(values, policy.Labels[keys.Tenant]+"/"+key)
			}
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// labelBlocks gives a pod's copy the label of each block that holds it, if a policy's copy selects by that.
func labelBlocks(s *engine.Session, copied *corev1.Pod) {
	maps.DeleteFunc(copied.Labels, func(key, _ string) bool { return isBlockLabel(key) })
	addresses := resources.HeldAddresses(copied)
	if len(addresses) == 0 || !s.Policy.Isolated() {
		return
	}
	for _, policy := range Policies.In(s.Tenant).ByIndex(withBlocks, withBlocks) {
		for _, key := range labelsFor(policy, addresses) {
			if Policies.In(s.Super).Count(byBlockLabel, s.ID+"/"+key) > 0 {
				metav1.SetMetaDataLabel(&copied.ObjectMeta, key, "true")
			}
		}
	}
}

// labelsFor returns the labels of the policy's blocks that hold one of the addresses.
func labelsFor(policy *networkingv1.NetworkPolicy, addresses []netip.Addr) (labels []string) {
	for _, peer := range peersOf(policy) {
		if peer.IPBlock != nil && slices.ContainsFunc(addresses, netpol.Block(peer.IPBlock).Contains) {
			labels = append(labels, blockLabel(peer.IPBlock))
		}
	}
	return labels
}

// enqueueBlockMembers handles a change to a policy's copy. A block may hold the pods of any namespace.
func enqueueBlockMembers(s *engine.Session, c engine.Change[*networkingv1.NetworkPolicy]) {
	if s.HasSynced() && !slices.Equal(blockLabelsOf(c.Old), blockLabelsOf(c.Now)) {
		resources.Pods.EnqueueAll(s, "")
	}
}
