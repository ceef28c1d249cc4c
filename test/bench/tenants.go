package main

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

// poolSize is the number of nodes that each simulated tenant sees.
const poolSize = 10

func (b *bench) idleTenants(ctx context.Context) error {
	const window = 30 * time.Second
	return b.withRig(ctx, "tenants", rig.Options{Nodes: poolSize}, func(ctx context.Context, r *rig.Rig) error {
		simulation, err := r.Simulate(ctx)
		if err != nil {
			return err
		}
		// The first brings the caches that all share.
		one, err := simulation.Grow(ctx, 1)
		if err != nil {
			return err
		}
		if _, err := simulation.Grow(ctx, b.tenants); err != nil {
			return err
		}
		syncer := simulation.Syncer
		usageAfter := func(pause time.Duration) (rig.Usage, error) {
			if err := rig.Sleep(ctx, pause); err != nil {
				return rig.Usage{}, err
			}
			return rig.Measure(syncer.PID())
		}
		all, err := usageAfter(settling)
		if err != nil {
			return err
		}
		later, err := usageAfter(window)
		if err != nil {
			return err
		}
		b.Add("simulated_tenants", float64(b.tenants))
		b.Add("syncer_kb_per_tenant", later.Since(one).Memory/1000/float64(b.tenants-1))
		b.Add("syncer_millicores_per_tenant", later.Since(all).CPU.Seconds()*1000/window.Seconds()/float64(b.tenants))
		return errors.Join(syncer.Profile("heap", filepath.Join(r.Logs, "heap.pprof")), syncer.Profile("goroutine", filepath.Join(r.Logs, "goroutine.pprof")))
	})
}
