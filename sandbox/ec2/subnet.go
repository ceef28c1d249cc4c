package ec2

import (
	"slices"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"
)

type subnet struct {
	Subnet
	*iaas.Addresses
}

func newSubnet(s Subnet) *subnet {
	if s.VPC == "" {
		s.VPC = VPC
	}
	return &subnet{s, iaas.NewAddresses(s.Prefix)}
}

func (c *Cloud) subnet(id string) (*subnet, *failure) {
	n := slices.IndexFunc(c.subnets, func(s *subnet) bool { return s.ID == id })
	if n < 0 {
		return nil, fail("InvalidSubnetID.NotFound", "The subnet ID '%s' does not exist", id)
	}
	return c.subnets[n], nil
}

func (c *Cloud) zones() []string {
	var zones []string
	for _, s := range c.subnets {
		if !slices.Contains(zones, s.Zone) {
			zones = append(zones, s.Zone)
		}
	}
	return zones
}

type subnetXML struct {
	ID   string `xml:"subnetId"`
	VPC  string `xml:"vpcId"`
	Zone string `xml:"availabilityZone"`
	CIDR string `xml:"cidrBlock"`
	Free int    `xml:"availableIpAddressCount"`
}

func (c *Cloud) describeSubnets(q query) (reply, *failure) {
	ids := q.strings("SubnetId")
	for _, id := range ids {
		if _, failed := c.subnet(id); failed != nil {
			return reply{}, failed
		}
	}
	found, next, failed := list(c, q, 1000, c.subnets, func(s *subnet) bool { return ids == nil || slices.Contains(ids, s.ID) })
	return reply{NextToken: next, Subnets: setOf(found, func(s *subnet) subnetXML {
		return subnetXML{s.ID, s.VPC, s.Zone, s.Prefix.String(), s.Free()}
	})}, failed
}
