package configure

import (
	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// FarSubnet is the local EC2's subnet from which the super cluster is a private one.
var FarSubnet = ec2.Subnet{ID: "subnet-0000000000000000f", Zone: ec2.Region + "a", Prefix: topology.FarCells}

// TunnelClass returns the class "tunnel": the default one, but in FarSubnet.
func TunnelClass(standard *infrav1.CellClass) *infrav1.CellClass {
	class := standard.DeepCopy()
	class.Name, class.Spec.NodeAddress, class.Spec.Tunnel, class.Spec.AWS.Subnets = "tunnel", "", true, []string{FarSubnet.ID}
	return class
}
