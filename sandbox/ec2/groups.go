package ec2

import (
	"slices"
	"time"
)

// Group is a security group. Only a rule that admits its own members has an effect: see Machine.PeerGroup.
type Group struct {
	ID   string            `json:"id"`
	Name string            `json:"name"`
	VPC  string            `json:"vpc"`
	Tags map[string]string `json:"tags,omitempty"`
	// Ingress is what the group admits.
	Ingress []Rule `json:"ingress,omitempty"`
}

// Rule admits a protocol, or all for "-1", from a group or a CIDR.
type Rule struct {
	Protocol string `json:"protocol"`
	Source   string `json:"source"`
}

type group struct {
	Group
	made    time.Time
	members int
}

// Groups returns the security groups that exist. Callers must not change them.
func (c *Cloud) Groups() []Group {
	c.mu.Lock()
	defer c.mu.Unlock()
	return setOf(c.groups, func(g *group) Group { return g.Group }).Items
}

func (c *Cloud) groupVisible(g *group) bool {
	return c.options.Clock.Since(g.made) >= c.faults.GroupLag.Duration
}

func (c *Cloud) group(id string) (*group, *failure) {
	n := slices.IndexFunc(c.groups, func(g *group) bool { return g.ID == id })
	if n < 0 || !c.groupVisible(c.groups[n]) {
		return nil, fail("InvalidGroup.NotFound", "The security group '%s' does not exist", id)
	}
	return c.groups[n], nil
}

func (c *Cloud) createSecurityGroup(q query) (reply, *failure) {
	name, vpc := q.get("GroupName"), q.get("VpcId")
	tags, failed := q.tags("security-group")
	switch {
	case failed != nil:
		return reply{}, failed
	case name == "" || len(name) > 255 || q.get("GroupDescription") == "":
		return reply{}, fail(invalidValue, "A group needs a name and a description.")
	case !slices.ContainsFunc(c.subnets, func(s *subnet) bool { return s.VPC == vpc }):
		return reply{}, fail("InvalidVpcID.NotFound", "The vpc ID '%s' does not exist", vpc)
	case slices.ContainsFunc(c.groups, func(g *group) bool { return g.Name == name && g.VPC == vpc }):
		return reply{}, fail("InvalidGroup.Duplicate", "The security group '%s' already exists for VPC '%s'", name, vpc)
	}
	g := &group{Group: Group{ID: newID("sg"), Name: name, VPC: vpc, Tags: tags["security-group"]}, made: c.options.Clock.Now()}
	c.groups = append(c.groups, g)
	return reply{Return: true, GroupID: g.ID}, nil
}

func (c *Cloud) authorizeSecurityGroupIngress(q query) (reply, *failure) {
	g, failed := c.group(q.get("GroupId"))
	if failed != nil {
		return reply{}, failed
	}
	var rules []Rule
	for _, permission := range q.structs("IpPermissions") {
		for _, source := range append(permission.structs("Groups"), permission.structs("IpRanges")...) {
			rule := Rule{permission.get("IpProtocol"), source.get("GroupId") + source.get("CidrIp")}
			if slices.Contains(g.Ingress, rule) {
				return reply{}, fail("InvalidPermission.Duplicate", "The specified rule already exists")
			}
			rules = append(rules, rule)
		}
	}
	g.Ingress = slices.Concat(g.Ingress, rules)
	return reply{Return: true}, nil
}

type securityGroupXML struct {
	ID   string       `xml:"groupId"`
	Name string       `xml:"groupName"`
	VPC  string       `xml:"vpcId"`
	Tags *set[tagXML] `xml:"tagSet"`
}

func (c *Cloud) describeSecurityGroups(q query) (reply, *failure) {
	filters, failed := q.filters("group-name", "vpc-id")
	if failed != nil {
		return reply{}, failed
	}
	found, next, failed := list(c, q, 1000, c.groups, func(g *group) bool {
		return c.groupVisible(g) && filters.allow("group-name", g.Name) && filters.allow("vpc-id", g.VPC) && filters.allowTags(g.Tags)
	})
	return reply{NextToken: next, Groups: setOf(found, func(g *group) securityGroupXML {
		return securityGroupXML{g.ID, g.Name, g.VPC, tagSet(g.Tags)}
	})}, failed
}

func (c *Cloud) deleteSecurityGroup(q query) (reply, *failure) {
	g, failed := c.group(q.get("GroupId"))
	if failed != nil {
		return reply{}, failed
	}
	if g.members > 0 {
		return reply{}, fail("DependencyViolation", "resource %s has a dependent object", g.ID)
	}
	c.groups = slices.DeleteFunc(c.groups, func(other *group) bool { return other == g })
	return reply{Return: true}, nil
}
