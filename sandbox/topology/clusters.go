package topology

import (
	"fmt"
	"net/netip"
)

// Cluster is the super cluster or a target. The hub runs the control plane of each, and routes between their bridges.
type Cluster struct {
	// Name is empty for the super cluster.
	Name                  string
	Hosts, Pods, Services netip.Prefix
	// APIServer has the hub's address on the cluster's bridge.
	APIServer netip.AddrPort
	// Etcd is the port for clients, on the hub's loopback. The next one is for peers.
	Etcd  uint16
	Nodes []Node
}

var (
	// Super is the cluster that has the provider.
	Super = Cluster{Hosts: Hosts, Pods: Pods, Services: Services, APIServer: APIServer, Etcd: 2379, Nodes: Nodes}
	// Targets lie dormant until they are asked for.
	Targets = []Cluster{target(1), target(2)}
	// Clusters has the super cluster first.
	Clusters = append([]Cluster{Super}, Targets...)
)

func target(n byte) Cluster {
	name, pods := fmt.Sprint("target-", n), netip.AddrFrom4([4]byte{10, 244 + n, 0, 0})
	host := func(last byte) netip.Addr { return netip.AddrFrom4([4]byte{10, 210, n, last}) }
	return Cluster{
		Name: name, Hosts: netip.PrefixFrom(host(0), 24), Pods: netip.PrefixFrom(pods, 16),
		Services:  netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 112 + n, 0, 0}), 16),
		APIServer: netip.AddrPortFrom(host(1), APIServer.Port()+uint16(n)), Etcd: 2379 + 100*uint16(n),
		Nodes: []Node{{Name: "node-1", IP: host(11), Pods: netip.PrefixFrom(pods, 22), Target: name}},
	}
}

// Own returns the name of the cluster's own file, log or link of some kind.
func (c Cluster) Own(name string) string {
	if c.Name == "" {
		return name
	}
	return c.Name + "-" + name
}

// Named returns the target of that name, or else the super cluster.
func Named(name string) Cluster {
	for _, c := range Targets {
		if c.Name == name {
			return c
		}
	}
	return Super
}

// AllNodes returns those of all clusters.
func AllNodes() (all []Node) {
	for _, c := range Clusters {
		all = append(all, c.Nodes...)
	}
	return all
}
