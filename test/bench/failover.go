package main

import (
	"context"
	"os"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

// failover kills the leader of the default two replicas once in each run. All runs share the standing pods.
func (b *bench) failover(ctx context.Context) error {
	pods := b.pods * 4 / 10
	return b.withRig(ctx, "failover", leanRig(pods), func(ctx context.Context, r *rig.Rig) error {
		f, err := startFleet(ctx, r, leanTenants)
		if err != nil {
			return err
		}
		if _, err := (load.Work{Pods: pods / leanTenants, Clients: leanClients, Image: load.Pause}).Run(ctx, f.targets...); err != nil {
			return err
		}
		return b.repeat(func(int) error {
			standby, err := r.StartSyncer()
			if err != nil {
				return err
			}
			// A standby is quiet until it has found out what to cache.
			if err := rig.Sleep(ctx, 3*time.Second); err != nil {
				return err
			}
			if _, err := quiet(ctx, []*rig.Syncer{f.syncer, standby}); err != nil {
				return err
			}
			took, lease, err := f.killLeader(ctx)
			if err != nil {
				return err
			}
			f.syncer = standby
			b.Add("failover_over_lease", took/lease.Seconds())
			return nil
		})
	})
}

// killLeader returns the seconds until the first tenant has a new pod, and the length of the lease of that tenant's shard.
func (f *fleet) killLeader(ctx context.Context) (seconds float64, lease time.Duration, err error) {
	leader, lease, err := f.Leader(ctx, "0")
	if err != nil {
		return 0, 0, err
	}
	killed := time.Now()
	leader.End(os.Kill)
	seconds, err = probe(ctx, killed, f.targets[0])
	return seconds, lease, err
}
