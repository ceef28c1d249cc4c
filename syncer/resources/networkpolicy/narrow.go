package networkpolicy

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
)

// narrow leaves of a policy's rules what the boundary allows. Its selectors already pick only the tenant's pods.
// Published are the ports that its namespace offers to anyone.
func (b *boundary) narrow(spec *networkingv1.NetworkPolicySpec, published []networkingv1.NetworkPolicyPort) {
	admitted := b.ingress
	if len(published) > 0 {
		admitted = append(slices.Clip(admitted), netpol.Grant{Anywhere: true, Ports: published})
	}
	var in, out []netpol.Grant
	for _, rule := range spec.Ingress {
		in = append(in, b.within(admitted, rule.From, rule.Ports)...)
	}
	for _, rule := range spec.Egress {
		out = append(out, b.within(b.egress, rule.To, rule.Ports)...)
		// A rule that names the API server's address or port must also reach the waker in its place.
		if b.reaches(rule, b.apiServer) && !b.reaches(rule, b.waker) {
			out = append(out, b.waker)
		}
	}
	spec.Ingress, spec.Egress = netpol.Ingress(in...), netpol.Egress(out...)
}

// reaches reports whether a rule allows the pods of a grant.
func (b *boundary) reaches(rule networkingv1.NetworkPolicyEgressRule, grant netpol.Grant) bool {
	both := b.within([]netpol.Grant{grant}, rule.To, rule.Ports)
	return len(both) > 1 && len(both[1].Pods) > 0
}

// within returns what one rule and one of the grants both allow.
func (b *boundary) within(grants []netpol.Grant, peers []networkingv1.NetworkPolicyPeer, ports []networkingv1.NetworkPolicyPort) []netpol.Grant {
	own := netpol.Grant{Ports: ports}
	var blocks []*networkingv1.IPBlock
	for _, peer := range peers {
		switch {
		case peer.IPBlock != nil:
			blocks = append(blocks, peer.IPBlock)
		case peer.PodSelector != nil || peer.NamespaceSelector != nil:
			own.Pods = append(own.Pods, peer)
		}
	}
	named := b.read(blocks)
	own.Pods = append(own.Pods, named.copies...)
	both := []netpol.Grant{own}
	for _, grant := range grants {
		var some bool
		if grant.Ports, some = commonPorts(grant.Ports, ports); !some {
			continue
		}
		switch {
		case len(peers) == 0:
		case grant.Anywhere:
			grant.Anywhere, grant.Addresses = false, named.addresses
		default:
			grant.Addresses, grant.Pods = netpol.Intersection(grant.Addresses, named.addresses), named.podsOf(grant)
		}
		both = append(both, grant)
	}
	return both
}

// commonPorts returns the ports that both lists name, where an empty list names all. Those granted are single ports.
func commonPorts(granted, asked []networkingv1.NetworkPolicyPort) (common []networkingv1.NetworkPolicyPort, some bool) {
	if len(granted) == 0 {
		return asked, true
	}
	for _, port := range granted {
		if len(asked) == 0 || slices.ContainsFunc(asked, func(a networkingv1.NetworkPolicyPort) bool { return covers(a, port) }) {
			common = append(common, port)
		}
	}
	return common, len(common) > 0
}

func covers(asked, port networkingv1.NetworkPolicyPort) bool {
	switch {
	case ptr.Deref(asked.Protocol, corev1.ProtocolTCP) != *port.Protocol:
		return false
	case asked.Port == nil:
		return true
	case asked.EndPort != nil:
		return port.Port.Type == intstr.Int && asked.Port.IntVal <= port.Port.IntVal && port.Port.IntVal <= *asked.EndPort
	}
	return *asked.Port == *port.Port
}
