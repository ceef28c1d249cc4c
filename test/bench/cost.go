package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

// cost is what some work took, until the syncer was quiet again.
type cost struct {
	samples                load.Samples
	syncer, super, tenants rig.Usage
	requests               []rig.Request
}

// msPerPod returns a usage's CPU for each pod.
func (c cost) msPerPod(u rig.Usage) float64 { return u.CPU.Seconds() * 1000 / float64(len(c.samples)) }

// kbPerPod returns a usage's memory for each pod.
func (c cost) kbPerPod(u rig.Usage) float64 { return u.Memory / 1000 / float64(len(c.samples)) }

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

// usage waits for quiet. The requests are those since the last call, and a lean rig logs none.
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
	if !f.Lean {
		c.requests, errs[2] = rig.Requests(append(slices.Clone(f.tenants), f.Super)...)
	}
	return c, errors.Join(errs[:]...)
}

// measure shares the work's pods among all tenants.
func (f *fleet) measure(ctx context.Context, work load.Work) (cost, error) {
	before, err := f.usage(ctx)
	if err != nil {
		return cost{}, err
	}
	work.Pods /= len(f.targets)
	each, err := work.Run(ctx, f.targets...)
	if err != nil {
		return cost{}, err
	}
	after, err := f.usage(ctx)
	return cost{slices.Concat(each...), after.syncer.Since(before.syncer), after.super.Since(before.super), after.tenants.Since(before.tenants), after.requests}, err
}

// measureDirect shares the work's pods among namespaces of a plain cluster. The cost includes the load generator's.
func measureDirect(ctx context.Context, cluster *rig.Plane, work load.Work, namespaces []load.Target) (cost, error) {
	everyone := append(rig.PIDs(cluster.Processes...), os.Getpid())
	before, err := rig.Measure(everyone...)
	if err != nil {
		return cost{}, err
	}
	work.Pods /= len(namespaces)
	each, err := work.Run(ctx, namespaces...)
	after, failure := rig.Measure(everyone...)
	return cost{samples: slices.Concat(each...), super: after.Since(before)}, errors.Join(err, failure)
}

// addCosts records a burst in tenants beside the same in a plain cluster, under keys with a prefix.
func (b *bench) addCosts(prefix string, direct, nested cost) {
	add := func(key string, value float64) { b.Add(prefix+key, value) }
	add("burst_pods", float64(len(nested.samples)))
	add("direct_pods_per_s", direct.samples.Rate())
	add("direct_cpu_ms_per_pod", direct.msPerPod(direct.super))
	add("pods_per_s", nested.samples.Rate())
	add("throughput_ratio", nested.samples.Rate()/direct.samples.Rate())
	add("syncer_cpu_ms_per_pod", nested.msPerPod(nested.syncer))
	add("super_cpu_ms_per_pod", nested.msPerPod(nested.super))
	add("tenant_cpu_ms_per_pod", nested.msPerPod(nested.tenants))
	add("syncer_cpu_ratio", nested.msPerPod(nested.syncer)/direct.msPerPod(direct.super))
	add("syncer_kb_per_pod", nested.kbPerPod(nested.syncer))
	add("super_kb_per_pod", nested.kbPerPod(nested.super))
	add("tenant_kb_per_pod", nested.kbPerPod(nested.tenants))
}

// measureAndProfile is like measure, and leaves profiles among the logs.
func (f *fleet) measureAndProfile(ctx context.Context, work load.Work) (cost, error) {
	profiled := time.AfterFunc(10*time.Second, func() {
		f.profile(f.syncer.Profile, "profile?seconds=10", "cpu")
		f.profile(f.Super.Profile, "profile?seconds=10", "super-cpu")
		f.profile(f.tenants[0].Profile, "profile?seconds=20", "tenant-cpu")
	})
	c, err := f.measure(ctx, work)
	profiled.Stop()
	f.profile(f.syncer.Profile, "heap", "heap")
	return c, err
}

func (f *fleet) profile(save func(kind, file string) error, kind, name string) {
	if err := save(kind, filepath.Join(f.Logs, name+".pprof")); err != nil {
		fmt.Fprintln(os.Stderr, "No profile:", err)
	}
}
