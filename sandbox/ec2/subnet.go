package ec2

import (
	"net/netip"
	"slices"
)

// subnet hands out addresses in rotation, so that one just freed is the last to be used again.
type subnet struct {
	Subnet
	first, next netip.Addr
	size        int
	used        map[netip.Addr]bool
}

func newSubnet(s Subnet) *subnet {
	if s.VPC == "" {
		s.VPC = VPC
	}
	first := s.Prefix.Masked().Addr().Next().Next().Next().Next()
	return &subnet{Subnet: s, first: first, next: first, size: 1<<(32-s.Prefix.Bits()) - 5, used: map[netip.Addr]bool{}}
}

// take returns so many addresses, or none.
func (s *subnet) take(count int) []netip.Addr {
	if len(s.used)+count > s.size {
		return nil
	}
	var taken []netip.Addr
	for len(taken) < count {
		if !s.used[s.next] {
			s.used[s.next] = true
			taken = append(taken, s.next)
		}
		if s.next = s.next.Next(); !s.Prefix.Contains(s.next.Next()) {
			s.next = s.first
		}
	}
	return taken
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
		return subnetXML{s.ID, s.VPC, s.Zone, s.Prefix.String(), s.size - len(s.used)}
	})}, failed
}
