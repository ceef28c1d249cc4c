package policy

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	networkingv1 "k8s.io/api/networking/v1"
)

// AllowsEndpoint reports whether hand-written endpoints may name an address that is not one of the tenant's pods.
func (p Policy) AllowsEndpoint(address netip.Addr) bool {
	return slices.ContainsFunc(p.Services.EndpointRanges, func(cidr string) bool {
		prefix, err := netip.ParsePrefix(cidr)
		return err == nil && prefix.Contains(address.Unmap())
	})
}

// CheckIngressClass refuses a class that the profile does not allow. Any controller may take an Ingress of no class,
// so that needs them all to be allowed.
func (p Policy) CheckIngressClass(field, class string) error {
	switch {
	case p.Classes.Ingress.Match(class):
		return nil
	case class == "":
		return p.Forbid(field, "an Ingress without a class")
	}
	return p.Forbid(field, "the class "+strconv.Quote(class))
}

// CheckNetworkPolicy refuses a NetworkPolicy that would pick other pods below than above.
func (p Policy) CheckNetworkPolicy(spec *networkingv1.NetworkPolicySpec) error {
	for i, rule := range spec.Ingress {
		if err := p.checkPeers(fmt.Sprintf("spec.ingress[%d].from", i), rule.From); err != nil {
			return err
		}
	}
	for i, rule := range spec.Egress {
		if err := p.checkPeers(fmt.Sprintf("spec.egress[%d].to", i), rule.To); err != nil {
			return err
		}
	}
	return p.CheckSelector("spec.podSelector", &spec.PodSelector)
}

func (p Policy) checkPeers(field string, peers []networkingv1.NetworkPolicyPeer) error {
	for i, peer := range peers {
		if err := p.CheckSelector(fmt.Sprintf("%s[%d].podSelector", field, i), peer.PodSelector); err != nil {
			return err
		}
	}
	return nil
}
