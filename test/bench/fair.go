package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

// greedyPods is the least that each greedy tenant sets out to create, so that it is not done before the small ones.
const greedyPods = 3000

func (b *bench) fair(ctx context.Context) error { return b.withFleet(ctx, "fair", b.smallBesideGreedy) }

// smallBesideGreedy has the small tenants do the same alone first, which is the best that the machine allows.
func (b *bench) smallBesideGreedy(ctx context.Context, f *fleet) error {
	small := func(key, line string) (float64, error) {
		each, err := load.Work{Pods: 10, Clients: clients, Image: load.Pause}.Run(ctx, f.targets[2:]...)
		if err != nil {
			return 0, err
		}
		latencies := slices.Concat(each...).Latencies()
		b.Add(key, latencies.Percentile(99))
		b.report.Draw("Small tenants", line, latencies)
		return latencies.Percentile(99), nil
	}
	if _, err := f.syncer.Quiet(ctx); err != nil {
		return err
	}
	alone, err := small("fair_alone_p99_s", "alone")
	if err != nil {
		return err
	}
	greedy, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var backlog atomic.Int64
	go func() {
		_, err := load.Work{Pods: max(greedyPods, b.pods*3/10), Clients: 5 * clients, Image: load.Pause, Backlog: &backlog}.Run(greedy, f.targets[:2]...)
		stop(errors.Join(errors.New("the greedy tenants are done"), err))
	}()
	for backlog.Load() < int64(b.pods/10) {
		if err := rig.Sleep(greedy, 100*time.Millisecond); err != nil {
			return fmt.Errorf("waiting for a backlog: %w", err)
		}
	}
	var pending corev1.PodList
	if err := f.Client.List(ctx, &pending, client.HasLabels{keys.Tenant}, client.MatchingFields{"status.phase": string(corev1.PodPending)}); err != nil {
		return err
	}
	b.Add("fair_backlog_in_super", float64(len(pending.Items)))
	beside, err := small("fair_p99_s", "beside greedy ones")
	if err = errors.Join(err, context.Cause(greedy)); err != nil {
		return err
	}
	b.Add("fair_backlog", float64(backlog.Load()))
	b.Add("fair_slowdown", beside/alone)
	return nil
}
