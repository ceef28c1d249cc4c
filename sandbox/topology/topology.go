// Package topology fixes the addresses inside a sandbox. Every sandbox has networks of its own, so all use the same.
//
// The hub runs the control plane and is where `exec` puts its command. A bridge joins it to the nodes, and it
// routes for the machines of the local cloud.
package topology

import "net/netip"

// The Service range and the DNS address differ from the customary ones, so that nothing comes to rely on those.
var (
	// Hosts holds the hub and the nodes.
	Hosts = netip.MustParsePrefix("10.200.0.0/24")
	// Pods holds the range of every node.
	Pods = netip.MustParsePrefix("10.244.0.0/16")
	// Services holds the cluster IPs.
	Services = netip.MustParsePrefix("10.112.0.0/16")

	// Cells holds the subnets of the local cloud.
	Cells = netip.MustParsePrefix("10.201.0.0/16")

	// Hub is the hub's address. A resolver there denies every name.
	Hub = netip.MustParseAddr("10.200.0.1")
	// APIServer is where the super cluster's API server listens.
	APIServer = netip.AddrPortFrom(Hub, 6443)
	// Registry is where the image registry listens.
	Registry = netip.AddrPortFrom(Hub, 5000)
	// Cloud is where the local cloud listens, with TLS. The CellClass "default" has its CA, as spec.aws.endpointCA.
	Cloud = netip.AddrPortFrom(Hub, 4443)
	// CloudControl is where the same cloud listens without TLS, for tests that use its ec2.ControlPath.
	CloudControl = netip.AddrPortFrom(Hub, 4480)
	// Partitions is where a PUT of /NAME cuts that target off from the super cluster, and a DELETE mends that.
	Partitions = netip.AddrPortFrom(Hub, 4490)
	// Metadata is where a machine of the local cloud finds its metadata service. The hub has this address too.
	Metadata = netip.MustParseAddrPort("10.200.0.2:80")
	// Outside is an address of the hub's that is not private, and so stands for the internet. It is one for documentation.
	Outside = netip.MustParseAddr("203.0.113.1")
	// KubernetesService is the cluster IP that the API server takes for itself.
	KubernetesService = Services.Addr().Next()
	// DNS is the cluster IP of the kube-dns Service.
	DNS = netip.MustParseAddr("10.112.0.53")
)

// Node is a machine with a kubelet.
type Node struct {
	Name string
	IP   netip.Addr
	Pods netip.Prefix
	// Target names the node's cluster, unless that is the super cluster.
	Target string
}

// ID tells the node from those of the other clusters, which use the same names.
func (n Node) ID() string { return Cluster{Name: n.Target}.Own(n.Name) }

// Nodes lists the super cluster's nodes that have a kubelet. The cell node is not one of them.
var Nodes = []Node{
	{Name: "node-1", IP: netip.MustParseAddr("10.200.0.11"), Pods: netip.MustParsePrefix("10.244.0.0/22")},
	{Name: "node-2", IP: netip.MustParseAddr("10.200.0.12"), Pods: netip.MustParsePrefix("10.244.4.0/22")},
}
