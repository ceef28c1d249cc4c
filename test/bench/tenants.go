package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/simulated"
)

// poolSize is the number of nodes that each simulated tenant sees.
const poolSize = 10

func (b *bench) idleTenants(ctx context.Context) error {
	return b.withRig(ctx, "tenants", poolSize, func(ctx context.Context, r *rig.Rig) error {
		model, _, err := r.StartPlane(ctx)
		if err != nil {
			return err
		}
		if _, err := load.NewTarget(ctx, model.Admin, "default"); err != nil {
			return err
		}
		// For the controller manager to make the rest of what a new cluster has.
		if err := sleep(ctx, 10*time.Second); err != nil {
			return err
		}
		template, err := simulated.NewTemplate(model.Admin)
		if err != nil {
			return err
		}
		syncer, err := r.StartSyncer()
		if err != nil {
			return err
		}
		add := func(from, to int) (rig.Usage, error) {
			for i := from; i < to; i++ {
				if err := r.Simulate(ctx, fmt.Sprint("simulated-", i), &simulated.Server{Template: template}); err != nil {
					return rig.Usage{}, err
				}
			}
			if err := errors.Join(r.AwaitTenants(ctx), sleep(ctx, settling)); err != nil {
				return rig.Usage{}, err
			}
			return rig.Measure(syncer.PID())
		}
		// The first brings the caches that all share.
		one, err := add(0, 1)
		if err != nil {
			return err
		}
		all, err := add(1, b.tenants)
		if err = errors.Join(err, sleep(ctx, 30*time.Second)); err != nil {
			return err
		}
		later, err := rig.Measure(syncer.PID())
		b.Set("simulated_tenants", float64(b.tenants))
		b.Set("syncer_kb_per_tenant", later.Since(one).Memory/1000/float64(b.tenants-1))
		b.Set("syncer_millicores_per_tenant", later.Since(all).CPU.Seconds()*1000/30/float64(b.tenants))
		return errors.Join(err, syncer.Profile("heap", filepath.Join(r.Logs, "heap.pprof")), syncer.Profile("goroutine", filepath.Join(r.Logs, "goroutine.pprof")))
	})
}
