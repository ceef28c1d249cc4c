package networkpolicy

import (
	"net/netip"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
)

// anywhere is where the API server of a tenant that is not isolated may connect. Its own pod is left out, which for the
// waker would be another pod.
var anywhere = []waker.Destination{{
	Ranges: netpol.Without(netpol.Parse("0.0.0.0/0", "::/0"), netpol.Parse("0.0.0.0/8", "127.0.0.0/8", "::/127")).Prefixes(),
}}

// destinations returns the addresses that the grants open. The waker serves all tenants, so no NetworkPolicy can keep it to one
// tenant's. Unlike a policy, it sees a cluster IP and not the pods behind that.
func destinations(grants []netpol.Grant) (all []waker.Destination) {
	for _, grant := range grants {
		if grant.Service.IsValid() {
			all = append(all, waker.Destination{Ranges: []netip.Prefix{netip.PrefixFrom(grant.Service, grant.Service.BitLen())}})
		}
		if grant.Addresses == nil {
			continue
		}
		destination := waker.Destination{Ranges: grant.Addresses.Prefixes()}
		for _, port := range grant.Ports {
			destination.Ports = append(destination.Ports, port.Port.IntVal)
		}
		all = append(all, destination)
	}
	return all
}
