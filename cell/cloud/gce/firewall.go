package gce

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"
)

// rulePrefix begins the names of this super cluster's firewall rules.
func (p *provider) rulePrefix() string { return "nested-cells-" + digest(p.owner) + "-" }

// ruleName is also the network tag of the tenant's VMs. The classes in a network share the rule.
func (p *provider) ruleName(network, tenant string) string {
	return p.rulePrefix() + digest(path.Base(network)+"/"+tenant)
}

func digest(text string) string { return fmt.Sprintf("%.10x", sha256.Sum256([]byte(text))) }

// ensureRule creates the tenant's firewall rule if it is missing, and returns its network tag. It caches nothing: GCE
// accepts a tag that no rule names, and another class may have deleted the rule.
func (p *provider) ensureRule(ctx context.Context, network, tenant string) (string, error) {
	name := p.ruleName(network, tenant)
	_, err := p.compute.Firewalls.Get(p.spec.Project, name).Context(ctx).Do()
	if !notFound(err) {
		return name, p.explain(ctx, "firewalls.get", err)
	}
	err = p.complete(ctx, "firewalls.insert", p.compute.Firewalls.Insert(p.spec.Project, &compute.Firewall{
		Name: name, Network: network, Description: strings.TrimSpace(ruleDescription + p.owner + " " + tenant),
		SourceTags: []string{name}, TargetTags: []string{name}, Allowed: []*compute.FirewallAllowed{{IPProtocol: "all"}},
	}).Context(ctx).Do)
	if exists(err) {
		return name, nil
	}
	return name, err
}

// restoreRule ensures the rule again after a VM has joined a tenant. Until then, a class that is being deleted may have
// seen the rule as unused.
func (p *provider) restoreRule(ctx context.Context, subnetwork, tenant string) error {
	subnet, err := p.subnet(ctx, subnetwork)
	if err == nil {
		_, err = p.ensureRule(ctx, subnet.network, tenant)
	}
	return err
}

// ruleDescription is followed by the owner and the tenant, as a rule has no labels.
const ruleDescription = "Lets the cells of one tenant reach each other: "

// CleanUp implements cloud.Cloud. GCE allows deleting a rule that VMs rely on, so it first lists the VMs of every
// class.
func (p *provider) CleanUp(ctx context.Context, tenants []string) (bool, error) {
	unwanted := map[string]string{}
	err := p.compute.Firewalls.List(p.spec.Project).Filter("name eq "+p.rulePrefix()+".*").Pages(ctx, func(page *compute.FirewallList) error {
		for _, rule := range page.Items {
			tenant := strings.TrimSpace(strings.TrimPrefix(rule.Description, ruleDescription+p.owner))
			if rule.Name == p.ruleName(rule.Network, tenant) && !slices.Contains(tenants, tenant) {
				unwanted[rule.Name] = tenant
			}
		}
		return nil
	})
	if err != nil || len(unwanted) == 0 {
		return err == nil, p.explain(ctx, "firewalls.list", err)
	}
	members, err := p.members(ctx)
	if err != nil {
		return false, err
	}
	clean := true
	var first error
	for name, tenant := range unwanted {
		if classes := members[tenant]; len(classes) > 0 {
			clean = clean && !slices.Contains(classes, p.classValue())
		} else if err := p.complete(ctx, "firewalls.delete", p.compute.Firewalls.Delete(p.spec.Project, name).Context(ctx).Do); err != nil && !notFound(err) {
			clean, first = false, cmp.Or(first, err)
		}
	}
	return clean, first
}

// members returns the classes that have VMs of each tenant. A network spans regions, so all count.
func (p *provider) members(ctx context.Context) (map[string][]string, error) {
	found, err := p.list(ctx, "", fmt.Sprintf("labels.%s = %q", ownerLabel, p.owner))
	members := map[string][]string{}
	for _, vm := range found {
		members[vm.Labels[tenantLabel]] = append(members[vm.Labels[tenantLabel]], vm.Labels[classLabel])
	}
	return members, err
}
