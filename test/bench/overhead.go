package main

import (
	"context"
	"errors"
	"slices"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

// overheadRounds keep the two clusters in step. Within a round, one may finish a little before the other.
const overheadRounds = 10

// overhead has plain pods created and deleted in two clusters at once, so that drift falls on both. One has the provider
// installed and the syncer's two replicas running, and no tenant.
func (b *bench) overhead(ctx context.Context) error {
	work := load.Work{Pods: b.pods / 5 / overheadRounds, Clients: leanClients, Image: load.Pause}
	return b.withRig(ctx, "overhead", leanRig(work.Pods), func(ctx context.Context, r *rig.Rig) error {
		for range 2 {
			if _, err := r.StartSyncer(); err != nil {
				return err
			}
		}
		plain, err := r.StartPlainCluster(ctx)
		if err != nil {
			return err
		}
		if _, _, err := r.Leader(ctx, "0"); err != nil {
			return err
		}
		targets, err := warmTargets(ctx, r, []*rig.Plane{r.Super, plain})
		if err != nil {
			return err
		}
		// It returns what each API server has used so far.
		runRounds := func(rounds int) (with, without rig.Usage, err error) {
			for range rounds {
				slices.Reverse(targets)
				if _, err := work.Run(ctx, targets...); err != nil {
					return with, without, err
				}
				if _, err := load.Delete(ctx, leanClients, targets...); err != nil {
					return with, without, err
				}
			}
			with, withErr := rig.Measure(r.Super.APIServer.PID())
			without, withoutErr := rig.Measure(plain.APIServer.PID())
			return with, without, errors.Join(withErr, withoutErr)
		}
		withBefore, withoutBefore, err := runRounds(1)
		if err != nil {
			return err
		}
		withAfter, withoutAfter, err := runRounds(overheadRounds)
		if err != nil {
			return err
		}
		with, without := withAfter.Since(withBefore).CPU.Seconds(), withoutAfter.Since(withoutBefore).CPU.Seconds()
		b.Add("uninstalled_cpu_ms_per_pod", 1000*without/float64(overheadRounds*work.Pods))
		b.Add("installed_overhead_ratio", with/without)
		return nil
	})
}
