// Package netpol says which addresses and pods a tenant may reach, in the terms of a NetworkPolicy. The syncer confines
// a tenant's pods with it, and the manager its API server.
package netpol

import (
	"net/netip"

	"go4.org/netipx"
	networkingv1 "k8s.io/api/networking/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

var (
	// metadata holds the addresses of clouds' metadata services. Azure's second one is a public address.
	metadata = Parse("169.254.0.0/16", "168.63.129.16/32", "100.100.100.200/32", "192.0.0.192/32", "fd00:ec2::/32", "fd20:ce::254/128")

	// public leaves out every range that clusters are known to use internally, and 6to4 and Teredo, which can lead to
	// any IPv4 address.
	public = Without(Parse("0.0.0.0/0", "2000::/3"), metadata, Parse(
		"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16",
		"198.18.0.0/15", "224.0.0.0/3", "2001::/32", "2002::/16"))
)

// Public reports whether an address is outside the ranges that clusters are known to use internally.
func Public(address netip.Addr) bool { return public.Contains(address) }

// Parse returns the addresses of some CIDRs and single addresses. Any other text adds none.
func Parse(ranges ...string) *netipx.IPSet {
	var b netipx.IPSetBuilder
	for _, written := range ranges {
		if prefix, err := netip.ParsePrefix(written); err == nil {
			b.AddPrefix(prefix.Masked())
		} else if address, err := netip.ParseAddr(written); err == nil {
			b.Add(address.Unmap())
		}
	}
	return built(&b)
}

// CIDRs is the reverse of Parse. It returns the fewest CIDRs that cover the set.
func CIDRs(set *netipx.IPSet) (all []string) {
	for _, prefix := range set.Prefixes() {
		all = append(all, prefix.String())
	}
	return all
}

// Without returns the addresses of the first set that are in none of the others.
func Without(set *netipx.IPSet, others ...*netipx.IPSet) *netipx.IPSet {
	var b netipx.IPSetBuilder
	b.AddSet(set)
	for _, other := range others {
		b.RemoveSet(other)
	}
	return built(&b)
}

// Union returns the addresses that are in any of the sets.
func Union(sets ...*netipx.IPSet) *netipx.IPSet {
	var b netipx.IPSetBuilder
	for _, set := range sets {
		b.AddSet(set)
	}
	return built(&b)
}

// Intersection returns the addresses that are in both sets.
func Intersection(a, b *netipx.IPSet) *netipx.IPSet { return Without(a, Without(a, b)) }

func built(b *netipx.IPSetBuilder) *netipx.IPSet {
	set, _ := b.IPSet() // The error only names what was invalid and left out.
	return set
}

// Outside returns the addresses that are neither private nor the super cluster's.
func (c Cluster) Outside(profile *infrav1.TenantProfileSpec) *netipx.IPSet {
	return Without(public, c.Inside, Parse(profile.Network.InternalRanges...))
}

// PodSpace returns the addresses at which a pod could be. A CNI need not keep to the ranges that nodes state.
func (c Cluster) PodSpace(profile *infrav1.TenantProfileSpec) *netipx.IPSet {
	return Without(Parse("0.0.0.0/0", "2000::/3", "fc00::/7"), c.Outside(profile), metadata, Parse("0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/4"))
}

// Block returns the addresses of an ipBlock.
func Block(block *networkingv1.IPBlock) *netipx.IPSet {
	return Without(Parse(block.CIDR), Parse(block.Except...))
}

// Covers reports whether the first set has every address of the second, which is not empty.
func Covers(set, part *netipx.IPSet) bool {
	return set.Overlaps(part) && len(Without(part, set).Ranges()) == 0
}

// Dialable returns the addresses that a tenant may dial. Only network.egress can open a metadata service or the
// super cluster.
func (c Cluster) Dialable(profile *infrav1.TenantProfileSpec) *netipx.IPSet {
	return Union(c.Outside(profile), Without(Parse(profile.Services.EndpointRanges...), metadata, c.Inside), Parse(profile.Network.Egress...))
}

// blocks writes each family of a set as its ranges, or as everything with exceptions if that is shorter.
func blocks(set *netipx.IPSet) (peers []networkingv1.NetworkPolicyPeer) {
	for _, family := range []string{"0.0.0.0/0", "::/0"} {
		all := Parse(family)
		in, out := Intersection(all, set).Prefixes(), Without(all, set).Prefixes()
		if len(out) < len(in) {
			block := &networkingv1.IPBlock{CIDR: family}
			for _, prefix := range out {
				block.Except = append(block.Except, prefix.String())
			}
			peers, in = append(peers, networkingv1.NetworkPolicyPeer{IPBlock: block}), nil
		}
		for _, prefix := range in {
			peers = append(peers, networkingv1.NetworkPolicyPeer{IPBlock: &networkingv1.IPBlock{CIDR: prefix.String()}})
		}
	}
	return peers
}
