package main

import (
	"context"
	"slices"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

// direct does the work straight in a super cluster that has no tenants. It also returns how long that cluster took to start.
func (b *bench) direct(ctx context.Context, name string, work load.Work) (d cost, start time.Duration, err error) {
	err = b.withRig(ctx, name, rig.Options{Nodes: nodeCount}, func(ctx context.Context, r *rig.Rig) error {
		start = r.Start
		namespaces, err := warmTargets(ctx, r, slices.Repeat([]*rig.Plane{r.Super}, tenantCount))
		if err != nil {
			return err
		}
		d, err = measureDirect(ctx, r.Super, work, namespaces)
		return err
	})
	return d, start, err
}

// light creates one pod at a time. It takes turns between a plain namespace and a tenant, so that drift falls on both.
func (b *bench) light(ctx context.Context, prefix string, plain load.Target, f *fleet) (direct, nested load.Distribution, err error) {
	if _, err := f.syncer.Quiet(ctx); err != nil {
		return nil, nil, err
	}
	var sides [2]load.Samples
	for round := range 2 * 10 {
		each, err := load.Work{Pods: 20, Image: load.Pause}.Run(ctx, []load.Target{plain, f.targets[0]}[round%2])
		if err != nil {
			return nil, nil, err
		}
		sides[round%2] = append(sides[round%2], each[0]...)
	}
	direct, nested = sides[0].Latencies(), sides[1].Latencies()
	b.Add(prefix+"direct_light_p50_ms", 1000*direct.Percentile(50))
	b.Add(prefix+"light_p50_ms", 1000*nested.Percentile(50))
	b.Add(prefix+"light_p50_ratio", nested.Percentile(50)/direct.Percentile(50))
	return direct, nested, nil
}

func (b *bench) burst(ctx context.Context) error {
	work := load.Work{Pods: b.pods, Clients: clients, Image: load.Pause}
	direct, start, err := b.direct(ctx, "direct", work)
	if err != nil {
		return err
	}
	b.Add("bare_ready_s", start.Seconds())
	return b.withFleet(ctx, "burst", func(ctx context.Context, f *fleet) error {
		plain, err := warmTargets(ctx, f.Rig, []*rig.Plane{f.Super})
		if err != nil {
			return err
		}
		directLight, nestedLight, err := b.light(ctx, "", plain[0], f)
		if err != nil {
			return err
		}
		b.report.Draw("One pod at a time", "direct", directLight)
		b.report.Draw("One pod at a time", "nested", nestedLight)
		c, err := f.measureAndProfile(ctx, work)
		if err != nil {
			return err
		}
		b.addCosts("", direct, c)
		b.Add("writes_per_pod", c.perPod(isOtherWrite))
		b.Add("events_per_pod", c.perPod(isEvent))
		b.Add("uncached_reads", float64(count(c.requests, rig.Request.Read)))
		b.report.Draw("Burst", "direct", direct.samples.Latencies())
		b.report.Draw("Burst", "nested", c.samples.Latencies())
		return nil
	})
}

func (b *bench) token(ctx context.Context) error {
	work := load.Work{Pods: b.pods, Clients: clients, Token: true, Image: load.Pause}
	direct, _, err := b.direct(ctx, "direct-token", work)
	if err != nil {
		return err
	}
	return b.withFleet(ctx, "token", func(ctx context.Context, f *fleet) error {
		c, err := f.measureAndProfile(ctx, work)
		if err != nil {
			return err
		}
		b.Add("direct_cpu_ms_per_pod_token", direct.msPerPod(direct.super))
		b.Add("throughput_ratio_token", c.samples.Rate()/direct.samples.Rate())
		b.Add("syncer_cpu_ratio_token", c.msPerPod(c.syncer)/direct.msPerPod(direct.super))
		b.Add("syncer_kb_per_pod_token", c.kbPerPod(c.syncer))
		b.Add("writes_per_pod_token", c.perPod(isOtherWrite))
		b.Add("uncached_reads_token", float64(count(c.requests, rig.Request.Read)))
		return nil
	})
}
