package gce

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Firewall is a rule as the API has it.
type Firewall struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Network     string   `json:"network"`
	SourceTags  []string `json:"sourceTags,omitempty"`
	TargetTags  []string `json:"targetTags,omitempty"`
	Allowed     []struct {
		Protocol string `json:"IPProtocol"`
	} `json:"allowed"`
}

// Firewalls returns the rules, by name.
func (c *Cloud) Firewalls() (all map[string]Firewall) {
	c.locked(func() { all = maps.Clone(c.firewalls) })
	return all
}

// PeerGroups implements iaas.Cloud.
func (c *Cloud) PeerGroups() []string { return slices.Sorted(maps.Keys(c.Firewalls())) }

// peerGroup returns a tag of the instance's by which a rule admits others that have it.
func (c *Cloud) peerGroup(i *instance) string {
	for _, rule := range c.firewalls {
		for _, tag := range i.Tags.Items {
			if slices.Contains(rule.SourceTags, tag) && slices.Contains(rule.TargetTags, tag) && rule.Allowed[0].Protocol == "all" {
				return tag
			}
		}
	}
	return ""
}

func (c *Cloud) insertFirewall(r call) (operation, *failure) {
	rule, failed := decode[Firewall](r)
	switch _, taken := c.firewalls[rule.Name]; {
	case failed != nil:
		return operation{}, failed
	case !nameForm.MatchString(rule.Name) || rule.Network != network || len(rule.Allowed) == 0:
		return operation{}, invalid("Invalid value for field 'resource': '%s'.", rule.Name)
	case taken:
		return operation{}, duplicate(rule.Name)
	}
	c.firewalls[rule.Name] = rule
	return c.begin(r, nil), nil
}

func (c *Cloud) getFirewall(r call) (Firewall, *failure) {
	rule, ok := c.firewalls[r.PathValue("name")]
	if !ok {
		return rule, missing(r.PathValue("name"))
	}
	return rule, nil
}

// deleteFirewall does not ask whether instances rely on the rule.
func (c *Cloud) deleteFirewall(r call) (operation, *failure) {
	rule, failed := c.getFirewall(r)
	if failed != nil {
		return operation{}, failed
	}
	delete(c.firewalls, rule.Name)
	return c.begin(r, nil), nil
}

func (c *Cloud) listFirewalls(r call) (list[Firewall], *failure) {
	pattern, ok := strings.CutPrefix(r.FormValue("filter"), "name eq ")
	wanted, err := regexp.Compile("^" + pattern + "$")
	if !ok || err != nil {
		return list[Firewall]{}, invalid("Invalid value for field 'filter': '%s'.", pattern)
	}
	all := slices.SortedFunc(maps.Values(c.firewalls), func(a, b Firewall) int { return strings.Compare(a.Name, b.Name) })
	return page(c, r, all, func(rule Firewall) bool { return wanted.MatchString(rule.Name) }), nil
}
