package configure

import (
	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// TunnelSubnet is the local EC2's subnet that has no route to the super cluster.
var TunnelSubnet = ec2.Subnet{ID: "subnet-0000000000000000f", Zone: ec2.Region + "a", Prefix: topology.TunnelCells}

// TunnelClass returns the class "tunnel", which is the default class in TunnelSubnet.
func TunnelClass(standard *infrav1.CellClass) *infrav1.CellClass {
	class := standard.DeepCopy()
	class.Name, class.Spec.NodeAddress, class.Spec.Tunnel, class.Spec.AWS.Subnets = "tunnel", "", true, []string{TunnelSubnet.ID}
	return class
}
