package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

const shardCount = 3

// scaleOut goes from one shard to three, as an admin would, and then kills a leader.
func (b *bench) scaleOut(ctx context.Context, f *fleet) error {
	before, err := superPods(ctx, f)
	if err != nil {
		return err
	}
	whole, err := f.syncer.Quiet(ctx)
	if err != nil {
		return err
	}
	replicas, err := f.replaceSyncers(f.syncer)
	if err != nil {
		return err
	}
	if err := f.AwaitTenants(ctx); err != nil {
		return err
	}
	began := time.Now()
	for i, tenant := range f.tenants {
		if err := f.Move(ctx, tenant.Name, strconv.Itoa(i%shardCount)); err != nil {
			return err
		}
	}
	if err := f.AwaitTenants(ctx); err != nil {
		return err
	}
	b.Add("move_s", time.Since(began).Seconds())
	if _, err := quiet(ctx, replicas); err != nil {
		return err
	}
	// The first shard has held everything, and Go gives memory back slowly.
	if replicas, err = f.replaceSyncers(replicas...); err != nil {
		return err
	}
	if _, err := probe(ctx, time.Now(), f.targets...); err != nil {
		return err
	}
	memory, err := quiet(ctx, replicas)
	if err != nil {
		return err
	}
	// What a standby holds is what each has before it leads.
	standby, largest := memory[0], memory[shardCount]
	b.Add("syncer_standby_mib", standby/mib)
	b.Add("shard_memory_share", (largest-standby)/(whole.Memory-standby))
	b.Add("shard_memory_share_least", (memory[1]-standby)/(whole.Memory-standby))
	took, _, err := f.killLeader(ctx)
	if err != nil {
		return err
	}
	b.Add("failover_s", took)
	after, err := superPods(ctx, f)
	replaced := 0
	for name, uid := range before {
		if after[name] != uid {
			replaced++
		}
	}
	b.Add("shard_pods_restarted", float64(replaced))
	return err
}

// replaceSyncers ends some replicas, and starts one for each shard and a standby.
func (f *fleet) replaceSyncers(old ...*rig.Syncer) (replicas []*rig.Syncer, err error) {
	for _, s := range old {
		s.End(syscall.SIGTERM)
	}
	for range shardCount + 1 {
		s, err := f.StartSyncer(fmt.Sprint("--shards=", shardCount))
		if err != nil {
			return nil, err
		}
		replicas = append(replicas, s)
	}
	return replicas, nil
}

// quiet returns the replicas' memory, in rising order.
func quiet(ctx context.Context, replicas []*rig.Syncer) (memory []float64, err error) {
	for _, s := range replicas {
		usage, err := s.Quiet(ctx)
		if err != nil {
			return nil, err
		}
		memory = append(memory, usage.Memory)
	}
	slices.Sort(memory)
	return memory, nil
}
