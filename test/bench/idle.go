package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/kubectl"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/supercluster"
)

const (
	mib = 1 << 20
	// idleSettling passes between a tenant's use and the window.
	idleSettling = 30 * time.Second
	// idleWindow holds one of the garbage collections that Go forces every two minutes.
	idleWindow = 2 * time.Minute
)

// firstRelease is the part of a NestedControlPlane's spec that gives it the flags, environment and probes of v0.1.
//
//go:embed v0.1.yaml
var firstRelease string

// idle has a pair of tenants for each run, one as shipped and one as in v0.1. All idle side by side.
func (b *bench) idle(ctx context.Context, s *supercluster.Super) error {
	shipped := func(run int) string { return fmt.Sprint("shipped-", run) }
	old := func(run int) string { return fmt.Sprint("old-", run) }
	specs := map[string]string{}
	for run := range b.runs {
		specs[shipped(run)], specs[old(run)] = "", firstRelease
	}
	starts, startCtx := errgroup.WithContext(ctx)
	starts.SetLimit(3)
	for name, spec := range specs {
		starts.Go(func() error { return startAndUse(startCtx, s, name, spec) })
	}
	if err := starts.Wait(); err != nil {
		return err
	}

	// It returns the CPU seconds that each control plane has used so far.
	cpuAfter := func(pause time.Duration) (map[string]float64, error) {
		if err := rig.Sleep(ctx, pause); err != nil {
			return nil, err
		}
		seconds := map[string]float64{}
		for name := range specs {
			used, err := s.Usage(ctx, supercluster.ControlPlaneSelector(name))
			if err != nil {
				return nil, err
			}
			seconds[name] = used.Total().CPU.Seconds()
		}
		return seconds, nil
	}
	before, err := cpuAfter(idleSettling)
	if err != nil {
		return err
	}
	after, err := cpuAfter(idleWindow)
	if err != nil {
		return err
	}
	millicores := func(name string) float64 { return 1000 * (after[name] - before[name]) / idleWindow.Seconds() }
	err = b.repeat(func(run int) error {
		b.Add("tenant_idle_millicores", millicores(shipped(run)))
		b.Add("tenant_idle_millicores_before", millicores(old(run)))
		b.Add("tenant_idle_cpu_ratio", millicores(shipped(run))/millicores(old(run)))
		pods, err := s.TenantUsage(ctx, shipped(run))
		if err != nil {
			return err
		}
		for _, pod := range pods {
			b.Add("tenant_idle_mib_"+pod.Pod.Spec.Containers[0].Name, pod.Memory/mib)
		}
		b.Add("tenant_idle_mib", pods.Total().Memory/mib)
		return nil
	})
	if err != nil {
		return err
	}
	return b.resting(ctx, s, slices.Sorted(maps.Keys(specs)))
}

// resting measures tenants in the sleep that keeps their pods. They alone share the waker.
func (b *bench) resting(ctx context.Context, s *supercluster.Super, tenants []string) error {
	var sleeps errgroup.Group
	for _, name := range tenants {
		sleeps.Go(func() error {
			if err := s.Run(ctx, "nested", "sleep", name, "--keep-pods", "--wait", kubectl.Timeout); err != nil {
				return err
			}
			return s.AwaitStopped(ctx, name)
		})
	}
	if err := errors.Join(sleeps.Wait(), rig.Sleep(ctx, idleSettling)); err != nil {
		return err
	}
	waker, err := s.Usage(ctx, supercluster.ProgramSelector(names.WakerDeployment))
	if err != nil {
		return err
	}
	b.Add("waker_mib", waker.Total().Memory/mib)
	return b.repeat(func(run int) error {
		pods, err := s.TenantUsage(ctx, tenants[run])
		if err == nil {
			b.Add("tenant_resting_mib", (pods.Total().Memory+waker.Total().Memory/float64(len(tenants)))/mib)
		}
		return err
	})
}

// startAndUse has kubectl ask a new tenant for its discovery and OpenAPI documents, which an API server builds on demand and then keeps.
func startAndUse(ctx context.Context, s *supercluster.Super, name, spec string) error {
	tenant, err := s.StartTenantWith(ctx, name, spec)
	if err != nil {
		return err
	}
	// Only apply reads it.
	tenant.In = strings.NewReader(`---
{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 0, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}}`)
	return tenant.RunEach(ctx, []string{"apply", "--filename=-"}, []string{"api-resources"}, []string{"explain", "pods"}, []string{"get", "all"})
}
