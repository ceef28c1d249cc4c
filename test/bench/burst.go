package main

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

// direct does the work straight in a super cluster that has no tenants. Its cost includes the load generator's.
func (b *bench) direct(ctx context.Context, name string, work load.Work) (d cost, err error) {
	err = b.withRig(ctx, name, nodeCount, func(ctx context.Context, r *rig.Rig) error {
		b.Set("bare_ready_s", r.Start.Seconds())
		targets, err := warmTargets(ctx, slices.Repeat([]*rig.Plane{r.Super}, tenantCount))
		if err != nil {
			return err
		}
		everyone := append(rig.PIDs(r.Super.Processes...), os.Getpid())
		before, err := rig.Measure(everyone...)
		if err != nil {
			return err
		}
		work.Pods /= len(targets)
		each, err := work.Run(ctx, targets...)
		after, failure := rig.Measure(everyone...)
		d.samples, d.super = slices.Concat(each...), after.Since(before)
		return errors.Join(err, failure)
	})
	return d, err
}

// light takes turns between a tenant and its super cluster, so that drift falls on both.
func (b *bench) light(ctx context.Context, f *fleet) error {
	straight, err := warmTargets(ctx, []*rig.Plane{f.Super})
	if err != nil {
		return err
	}
	if _, err := f.syncer.Quiet(ctx); err != nil {
		return err
	}
	var sides [2]load.Samples
	for round := range 2 * 10 {
		each, err := load.Work{Pods: 20, Image: image}.Run(ctx, []load.Target{straight[0], f.targets[0]}[round%2])
		if err != nil {
			return err
		}
		sides[round%2] = append(sides[round%2], each[0]...)
	}
	direct, nested := sides[0].Latencies(), sides[1].Latencies()
	b.Set("direct_light_p50_ms", 1000*direct.Percentile(50))
	b.Set("light_p50_ms", 1000*nested.Percentile(50))
	b.Set("light_p50_ratio", nested.Percentile(50)/direct.Percentile(50))
	b.Draw("One pod at a time", "direct", direct)
	b.Draw("One pod at a time", "nested", nested)
	return nil
}

// burst goes on to all that needs its pods standing.
func (b *bench) burst(ctx context.Context) error {
	work := load.Work{Pods: b.pods, Clients: clients, Image: image}
	direct, err := b.direct(ctx, "direct", work)
	if err != nil {
		return err
	}
	b.Set("burst_pods", float64(b.pods))
	b.Set("direct_pods_per_s", direct.samples.Rate())
	b.Set("direct_cpu_ms_per_pod", direct.msPerPod(direct.super))
	return b.withFleet(ctx, "burst", func(ctx context.Context, f *fleet) error {
		if err := b.light(ctx, f); err != nil {
			return err
		}
		c, err := f.measure(ctx, work)
		if err != nil {
			return err
		}
		b.Set("pods_per_s", c.samples.Rate())
		b.Set("throughput_ratio", c.samples.Rate()/direct.samples.Rate())
		b.Set("syncer_cpu_ms_per_pod", c.msPerPod(c.syncer))
		b.Set("super_cpu_ms_per_pod", c.msPerPod(c.super))
		b.Set("tenant_cpu_ms_per_pod", c.msPerPod(c.tenants))
		b.Set("syncer_cpu_ratio", c.msPerPod(c.syncer)/direct.msPerPod(direct.super))
		b.Set("syncer_kb_per_pod", c.syncer.Memory/1000/float64(len(c.samples)))
		b.Set("super_kb_per_pod", c.super.Memory/1000/float64(len(c.samples)))
		b.Set("tenant_kb_per_pod", c.tenants.Memory/1000/float64(len(c.samples)))
		b.Set("writes_per_pod", c.perPod(isOtherWrite))
		b.Set("events_per_pod", c.perPod(isEvent))
		b.Set("uncached_reads", float64(count(c.requests, rig.Request.Read)))
		b.Draw("Burst", "direct", direct.samples.Latencies())
		b.Draw("Burst", "nested", c.samples.Latencies())
		for _, next := range []func(context.Context, *fleet) error{b.idle, b.nodeUpdates, b.restart, b.scaleOut} {
			if err := next(ctx, f); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *bench) token(ctx context.Context) error {
	work := load.Work{Pods: b.pods, Clients: clients, Token: true, Image: image}
	direct, err := b.direct(ctx, "direct-token", work)
	if err != nil {
		return err
	}
	return b.withFleet(ctx, "token", func(ctx context.Context, f *fleet) error {
		c, err := f.measure(ctx, work)
		if err != nil {
			return err
		}
		b.Set("direct_cpu_ms_per_pod_token", direct.msPerPod(direct.super))
		b.Set("throughput_ratio_token", c.samples.Rate()/direct.samples.Rate())
		b.Set("syncer_cpu_ratio_token", c.msPerPod(c.syncer)/direct.msPerPod(direct.super))
		b.Set("syncer_kb_per_pod_token", c.syncer.Memory/1000/float64(len(c.samples)))
		b.Set("writes_per_pod_token", c.perPod(isOtherWrite))
		b.Set("uncached_reads_token", float64(count(c.requests, rig.Request.Read)))
		return nil
	})
}
