package gce

import (
	"cmp"
	"context"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/api/compute/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
)

// Assign implements cloud.Assigner. It labels only the VM, because the disk is deleted with it.
func (p *provider) Assign(ctx context.Context, to cloud.Assignment) error {
	subnet, err := p.subnet(ctx, to.Subnet)
	if err != nil {
		return err
	}
	tag, err := p.ensureRule(ctx, subnet.network, to.Tenant)
	if err != nil {
		return err
	}
	zone, name, _ := strings.Cut(to.ID, "/")
	vm, err := p.compute.Instances.Get(p.spec.Project, zone, name).Context(ctx).Do()
	if err != nil {
		return p.explain(ctx, "instances.get", err)
	}
	tags := &compute.Tags{Items: append([]string{tag}, p.spec.NetworkTags...), Fingerprint: cmp.Or(vm.Tags, &compute.Tags{}).Fingerprint}
	labels := &compute.InstancesSetLabelsRequest{Labels: p.labels(to.Cell, to.Tenant, subnet.addresses), LabelFingerprint: vm.LabelFingerprint}
	// The two operations run in parallel, because a pod waits for both.
	var both errgroup.Group
	both.Go(func() error {
		return p.complete(ctx, "instances.setTags", p.compute.Instances.SetTags(p.spec.Project, zone, name, tags).Context(ctx).Do)
	})
	both.Go(func() error {
		return p.complete(ctx, "instances.setLabels", p.compute.Instances.SetLabels(p.spec.Project, zone, name, labels).Context(ctx).Do)
	})
	if err := both.Wait(); err != nil {
		return err
	}
	return p.restoreRule(ctx, to.Subnet, to.Tenant)
}
