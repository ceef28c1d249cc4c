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
	// FarCells is a subnet of the local EC2 with no route to or from the cluster, but for the cell node's own calls.
	FarCells = netip.MustParsePrefix("10.201.192.0/18")
)

// FarPath is at CloudControl. A DELETE drops every packet between the cluster and FarCells, and a PUT mends that.
const FarPath = "/control/far"
