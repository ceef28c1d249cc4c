package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

const (
	// tenantCount tenants, or as many namespaces of the baseline, each have so many clients.
	tenantCount = 10
	clients     = 2
	nodeCount   = 100
	warmUpPods  = 10
)

// fleet is a rig with real tenants and one syncer, which have all run a few pods.
type fleet struct {
	*rig.Rig
	syncer  *rig.Syncer
	tenants []*rig.Plane
	targets []load.Target
}

func (b *bench) withFleet(ctx context.Context, name string, work func(context.Context, *fleet) error) error {
	return b.withRig(ctx, name, rig.Options{Nodes: nodeCount}, func(ctx context.Context, r *rig.Rig) error {
		f, err := startFleet(ctx, r, tenantCount)
		if err != nil {
			return err
		}
		return work(ctx, f)
	})
}

// startFleet gives the tenants the shipped default profile.
func startFleet(ctx context.Context, r *rig.Rig, tenants int) (f *fleet, err error) {
	f = &fleet{Rig: r}
	if f.tenants, err = r.StartTenants(ctx, slices.Repeat([]string{infrav1.DefaultProfile}, tenants)...); err != nil {
		return nil, err
	}
	if f.syncer, err = r.StartSyncer(); err != nil {
		return nil, err
	}
	if err := r.AwaitTenants(ctx); err != nil {
		return nil, err
	}
	f.targets, err = warmTargets(ctx, r, f.tenants)
	return f, err
}

// warmTargets makes a namespace in each plane, and runs a few pods in it.
func warmTargets(ctx context.Context, r *rig.Rig, planes []*rig.Plane) (targets []load.Target, err error) {
	for i, plane := range planes {
		target, err := load.NewTarget(ctx, plane.Admin, fmt.Sprint("load-", i))
		if err != nil {
			return nil, err
		}
		targets = append(targets, target)
	}
	// A token's volume needs a ConfigMap that only a controller manager makes.
	_, err = load.Work{Pods: warmUpPods, Clients: clients, Token: !r.Lean, Image: load.Pause}.Run(ctx, targets...)
	return targets, err
}

// probe returns the seconds from a moment until a new pod is ready in each of the tenants.
func probe(ctx context.Context, from time.Time, targets ...load.Target) (float64, error) {
	_, err := load.Work{Pods: 1, Image: load.Pause}.Run(ctx, targets...)
	return time.Since(from).Seconds(), err
}
