package main

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
)

// stockSchedulerQPS is the scheduler's default, at which it is what tenants contend for.
const stockSchedulerQPS = 50

func (b *bench) fair(ctx context.Context) error {
	return b.withFleet(ctx, "fair", func(ctx context.Context, f *fleet) error {
		c, err := f.measure(ctx, load.Work{Pods: b.pods / 10, Clients: clients, Image: image})
		if err != nil {
			return err
		}
		b.Set("syncer_cpu_ms_per_pod_at_a_tenth", c.msPerPod(c.syncer))
		if err := b.smallBesideGreedy(ctx, f); err != nil {
			return err
		}
		return b.weights(ctx, f)
	})
}

func (b *bench) smallBesideGreedy(ctx context.Context, f *fleet) error {
	var greedy, small []load.Samples
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		greedy, err = load.Work{Pods: b.pods * 3 / 10, Clients: 5 * clients, Image: image}.Run(ctx, f.targets[:2]...)
		return err
	})
	group.Go(func() (err error) {
		// By then the greedy have a backlog.
		if err = sleep(ctx, time.Duration(b.pods)*time.Millisecond); err == nil {
			small, err = load.Work{Pods: 10, Clients: clients, Image: image}.Run(ctx, f.targets[2:]...)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	few, many := slices.Concat(small...), slices.Concat(greedy...)
	from, _ := few.Span()
	backlog := slices.DeleteFunc(slices.Clone(many), func(s load.Sample) bool { return s.Created.After(from) || s.Ready.Before(from) })
	b.Set("fair_backlog", float64(len(backlog)))
	b.Set("fair_p99_s", few.Latencies().Percentile(99))
	b.Set("fair_greedy_p50_s", many.Latencies().Percentile(50))
	b.Draw("Small tenants beside greedy ones", "small", few.Latencies())
	b.Draw("Small tenants beside greedy ones", "greedy", many.Latencies())
	return nil
}

func (b *bench) weights(ctx context.Context, f *fleet) error {
	heavy := infrav1.ShippedProfiles()[0]
	heavy.Name, heavy.Spec.Weight = "heavy", 3
	nc := &infrav1.NestedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: f.tenants[3].Name}}
	if err := f.Client.Create(ctx, &heavy); err != nil {
		return err
	}
	if err := f.Client.Patch(ctx, nc, client.RawPatch("application/merge-patch+json", []byte(`{"spec": {"profile": "heavy"}}`))); err != nil {
		return err
	}
	if err := f.Schedule(stockSchedulerQPS); err != nil {
		return err
	}
	if _, err := probe(ctx, time.Now(), f.targets[2:4]...); err != nil {
		return err
	}
	each, err := load.Work{Pods: b.pods / 10, Clients: 2 * clients, Image: image}.Run(ctx, f.targets[2:4]...)
	if err != nil {
		return err
	}
	// They contend from the start until the heavy one is done. The first fifth is left out, for the backlogs to form.
	from, to := each[1].Span()
	from = from.Add(to.Sub(from) / 5)
	b.Set("weight_ratio", float64(each[1].ReadyIn(from, to))/float64(max(each[0].ReadyIn(from, to), 1)))
	return nil
}
