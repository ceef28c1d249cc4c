package topology

import "net/netip"

// The local GCE is beside the local EC2, whose addresses are Cloud and CloudControl. Both have their subnets in Cells.
var (
	// GCE is where it listens, with the same certificate.
	GCE = netip.AddrPortFrom(Hub, 4444)
	// GCEControl is where it listens without TLS.
	GCEControl = netip.AddrPortFrom(Hub, 4481)
	// GCECells is its subnetwork.
	GCECells = netip.MustParsePrefix("10.201.128.0/18")
	// TunnelCells is a subnet of the local EC2 with no route to or from the cluster, except for the cell node's own
	// connections.
	TunnelCells = netip.MustParsePrefix("10.201.192.0/18")
)

// TunnelPartitionPath is served at CloudControl. A DELETE drops every packet between the cluster and TunnelCells, and a
// PUT undoes that.
const TunnelPartitionPath = "/control/far"
