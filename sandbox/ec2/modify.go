package ec2

import (
	"maps"
	"slices"
)

// peerGroup returns a group of the instance's that admits its own members.
func (i *instance) peerGroup() (id string) {
	for _, g := range i.groups {
		if slices.Contains(g.Ingress, Rule{Protocol: "-1", Source: g.ID}) {
			id = g.ID
		}
	}
	return id
}

func (c *Cloud) running(id string) (*instance, *failure) {
	if i := c.byID[id]; i != nil && i.State == Running {
		return i, nil
	}
	return nil, fail("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
}

// modifyInstanceAttribute changes only the groups.
func (c *Cloud) modifyInstanceAttribute(q query) (reply, *failure) {
	i, failed := c.running(q.get("InstanceId"))
	ids := q.strings("GroupId")
	if failed != nil {
		return reply{}, failed
	} else if len(ids) == 0 {
		return reply{}, fail(invalidValue, "No attributes specified.")
	}
	groups := make([]*group, len(ids))
	for n, id := range ids {
		if groups[n], failed = c.group(id); failed != nil {
			return reply{}, failed
		}
	}
	for _, g := range i.groups {
		g.members--
	}
	for _, g := range groups {
		g.members++
	}
	i.Groups, i.groups = ids, groups
	if c.options.Move != nil {
		c.options.Move(i.HostIP, i.peerGroup())
	}
	return reply{Return: true}, nil
}

// createTags tags one instance.
func (c *Cloud) createTags(q query) (reply, *failure) {
	i, failed := c.running(q.get("ResourceId.1"))
	if failed != nil {
		return reply{}, failed
	}
	tags := map[string]string{}
	maps.Copy(tags, i.Tags)
	for _, tag := range q.structs("Tag") {
		tags[tag.get("Key")] = tag.get("Value")
	}
	i.Tags = tags
	return reply{Return: true}, nil
}
