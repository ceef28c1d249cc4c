package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

const (
	image = "registry.k8s.io/pause:3.10.1"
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

// withFleet gives the tenants the shipped default profile.
func (b *bench) withFleet(ctx context.Context, name string, work func(context.Context, *fleet) error) error {
	return b.withRig(ctx, name, nodeCount, func(ctx context.Context, r *rig.Rig) (err error) {
		f := &fleet{Rig: r}
		if f.tenants, err = r.StartTenants(ctx, slices.Repeat([]string{infrav1.DefaultProfile}, tenantCount)...); err != nil {
			return err
		}
		if f.syncer, err = r.StartSyncer(); err != nil {
			return err
		}
		if err := r.AwaitTenants(ctx); err != nil {
			return err
		}
		if f.targets, err = warmTargets(ctx, f.tenants); err != nil {
			return err
		}
		return work(ctx, f)
	})
}

func warmTargets(ctx context.Context, planes []*rig.Plane) (targets []load.Target, err error) {
	for i, plane := range planes {
		target, err := load.NewTarget(ctx, plane.Admin, fmt.Sprint("load-", i))
		if err != nil {
			return nil, err
		}
		targets = append(targets, target)
	}
	_, err = load.Work{Pods: warmUpPods, Clients: clients, Token: true, Image: image}.Run(ctx, targets...)
	return targets, err
}

func (f *fleet) requests() ([]rig.Request, error) {
	return rig.Requests(append(slices.Clone(f.tenants), f.Super)...)
}

// cost is what some work took, until the syncer was quiet again.
type cost struct {
	samples                load.Samples
	syncer, super, tenants rig.Usage
	requests               []rig.Request
}

// msPerPod returns a usage's CPU for each pod.
func (c cost) msPerPod(u rig.Usage) float64 { return u.CPU.Seconds() * 1000 / float64(len(c.samples)) }

func (c cost) perPod(matches func(rig.Request) bool) float64 {
	return float64(count(c.requests, matches)) / float64(len(c.samples))
}

func count(requests []rig.Request, matches func(rig.Request) bool) (n int) {
	for _, r := range requests {
		if matches(r) {
			n++
		}
	}
	return n
}

func isEvent(r rig.Request) bool { return r.Write() && r.Resource == "events" }

func isOtherWrite(r rig.Request) bool { return r.Write() && !isEvent(r) }

// usage waits for quiet. The requests are those since the last call.
func (f *fleet) usage(ctx context.Context) (c cost, err error) {
	if c.syncer, err = f.syncer.Quiet(ctx); err != nil {
		return c, err
	}
	var tenants []*rig.Process
	for _, plane := range f.tenants {
		tenants = append(tenants, plane.Processes...)
	}
	var errs [3]error
	c.super, errs[0] = rig.Measure(rig.PIDs(f.Super.Processes...)...)
	c.tenants, errs[1] = rig.Measure(rig.PIDs(tenants...)...)
	c.requests, errs[2] = f.requests()
	return c, errors.Join(errs[:]...)
}

// measure shares the work's pods among all tenants. It leaves profiles among the logs.
func (f *fleet) measure(ctx context.Context, work load.Work) (cost, error) {
	before, err := f.usage(ctx)
	if err != nil {
		return cost{}, err
	}
	work.Pods /= len(f.targets)
	profiled := time.AfterFunc(10*time.Second, func() {
		f.profile(f.syncer.Profile, "profile?seconds=10", "cpu")
		f.profile(f.Super.Profile, "profile?seconds=10", "super-cpu")
		f.profile(f.tenants[0].Profile, "profile?seconds=20", "tenant-cpu")
	})
	each, err := work.Run(ctx, f.targets...)
	profiled.Stop()
	if err != nil {
		return cost{}, err
	}
	after, err := f.usage(ctx)
	f.profile(f.syncer.Profile, "heap", "heap")
	return cost{slices.Concat(each...), after.syncer.Since(before.syncer), after.super.Since(before.super), after.tenants.Since(before.tenants), after.requests}, err
}

func (f *fleet) profile(save func(kind, file string) error, kind, name string) {
	if err := save(kind, filepath.Join(f.Logs, name+".pprof")); err != nil {
		fmt.Fprintln(os.Stderr, "No profile:", err)
	}
}
