package policy

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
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

// CheckIngressHost refuses a host that the profile does not allow the tenant with that name. Empty stands for every host.
func (p Policy) CheckIngressHost(tenant types.NamespacedName, host string) error {
	own := slices.Clone(p.Services.IngressHosts)
	for i, pattern := range own {
		own[i] = strings.NewReplacer("{name}", tenant.Name, "{namespace}", tenant.Namespace).Replace(pattern)
	}
	switch {
	case own.Match(host), len(own) == 0 && (host != "" || !p.Confined()):
		return nil
	case host == "":
		return p.Forbid("spec.rules", "an Ingress for every host; give each rule a host, and leave out defaultBackend")
	}
	return p.Forbid("spec.rules", "the host "+strconv.Quote(host)+", but only "+strings.Join(own, ", "))
}

// maxRules bounds a NetworkPolicy, each of whose rules becomes several.
const maxRules = 250

// CheckNetworkPolicy refuses a NetworkPolicy that is too large, or that would select other pods in the super cluster
// than in the tenant.
func (p Policy) CheckNetworkPolicy(spec *networkingv1.NetworkPolicySpec) error {
	if p.Isolated() && len(spec.Ingress)+len(spec.Egress) > maxRules {
		return p.Forbid("spec", fmt.Sprintf("more than %d rules in one NetworkPolicy", maxRules))
	}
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
