package main

import (
	"context"
	"errors"
	"time"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
)

// scarceSchedulerQPS is less than two cores can feed, so that the scheduler is what tenants contend for.
const scarceSchedulerQPS = 8

// weights begins with a small burst, which shows how a pod's cost depends on a burst's size.
func (b *bench) weights(ctx context.Context) error {
	return b.withFleet(ctx, "weights", func(ctx context.Context, f *fleet) error {
		c, err := f.measure(ctx, load.Work{Pods: b.pods / 10, Clients: clients, Image: load.Pause})
		if err != nil {
			return err
		}
		b.Add("syncer_cpu_ms_per_pod_at_a_tenth", c.msPerPod(c.syncer))
		b.Add("super_cpu_ms_per_pod_at_a_tenth", c.msPerPod(c.super))
		b.Add("tenant_cpu_ms_per_pod_at_a_tenth", c.msPerPod(c.tenants))
		b.Add("pods_per_s_at_a_tenth", c.samples.Rate())
		return b.heavyBesideLight(ctx, f)
	})
}

func (b *bench) heavyBesideLight(ctx context.Context, f *fleet) error {
	heavy := infrav1.ShippedProfiles()[0]
	heavy.Name, heavy.Spec.Weight = "heavy", 3
	if err := f.Client.Create(ctx, &heavy); err != nil {
		return err
	}
	if err := errors.Join(f.SetProfile(ctx, f.tenants[1].Name, heavy.Name), f.Super.Schedule(scarceSchedulerQPS), f.AwaitTenants(ctx)); err != nil {
		return err
	}
	if _, err := probe(ctx, time.Now(), f.targets[:2]...); err != nil {
		return err
	}
	each, err := load.Work{Pods: b.pods * 3 / 100, Clients: 2 * clients, Image: load.Pause}.Run(ctx, f.targets[:2]...)
	if err != nil {
		return err
	}
	// They contend from the start until the heavy one is done. The first fifth is left out, for the backlogs to form.
	from, to := each[1].Span()
	from = from.Add(to.Sub(from) / 5)
	b.Add("weight_ratio", float64(each[1].ReadyIn(from, to))/float64(max(each[0].ReadyIn(from, to), 1)))
	return nil
}
