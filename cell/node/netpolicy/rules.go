// Package netpolicy resolves the NetworkPolicies that select a cell's pod into addresses and ports. No CNI runs in a
// cell, so the agent enforces the result, and the cell node enforces it for tunnel traffic.
package netpolicy

import (
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

// Rules say which traffic one pod may have. The zero value allows all traffic.
type Rules struct {
	Ingress, Egress Direction
}

// Direction is ingress or egress. If it is Isolated, it allows only what one of its rules allows.
type Direction struct {
	Isolated bool
	rules    []rule
}

type rule struct {
	addresses *netipx.IPSet
	// anyone and pods match tunnelled pods, which have no address in the cluster.
	anyone bool
	pods   sets.Set[types.UID]
	// ports is empty for all.
	ports []link.Ports
}

// Peer is the other end of a connection: an address, or a tunnelled pod.
type Peer struct {
	Address netip.Addr
	Pod     types.UID
}

// Allows reports whether traffic with the peer is allowed. The network is tcp or udp, and the port is the destination
// port.
func (d Direction) Allows(peer Peer, network string, port uint16) bool {
	holds := func(p link.Ports) bool {
		return strings.EqualFold(string(p.Protocol), network) && p.First <= port && port <= p.Last
	}
	return !d.Isolated || slices.ContainsFunc(d.rules, func(r rule) bool {
		return (len(r.ports) == 0 || slices.ContainsFunc(r.ports, holds)) && (r.anyone || r.pods.Has(peer.Pod) || r.addresses.Contains(peer.Address))
	})
}

// Policy returns the rules for the agent.
func (r *Rules) Policy() link.Policy {
	return link.Policy{Ingress: r.Ingress.forAgent(), Egress: r.Egress.forAgent()}
}

func (d Direction) forAgent() link.Direction {
	sent := link.Direction{Isolated: d.Isolated}
	for _, r := range d.rules {
		// A cell has only IPv4.
		peers := slices.DeleteFunc(r.addresses.Prefixes(), func(p netip.Prefix) bool { return !p.Addr().Is4() })
		if len(peers) > 0 {
			sent.Rules = append(sent.Rules, link.Rule{Peers: peers, Ports: r.ports})
		}
	}
	return sent
}
