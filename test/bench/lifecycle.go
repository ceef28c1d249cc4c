package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/kubectl"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/supercluster"
)

const (
	// unitPods is how many plain pods are started for the unit.
	unitPods = 5
	// podsAtDeletion is how many a tenant has when it is deleted.
	podsAtDeletion = 10
)

// lifecycle times what a user waits for in a tenant's life, in units of a plain pod's start.
func (b *bench) lifecycle(ctx context.Context, s *supercluster.Super) error {
	// The first start unpacks the images, which a node does once.
	if err := s.CreateTenant(ctx, "first"); err != nil {
		return err
	}
	return b.repeat(func(run int) error {
		unit, err := podStart(ctx, s.Target)
		if err != nil {
			return err
		}
		b.Add("unit_s", unit)
		name := fmt.Sprint("tenant-", run)
		for _, step := range []struct {
			key  string
			time func(context.Context, *supercluster.Super, string) (time.Duration, error)
		}{{"create", b.timeCreation}, {"wake", timeWaking}, {"delete", timeDeletion}} {
			took, err := step.time(ctx, s, name)
			if err != nil {
				return err
			}
			b.Add(step.key+"_s", took.Seconds())
			b.Add(step.key+"_units", took.Seconds()/unit)
		}
		return nil
	})
}

// podStart returns the median seconds from a pod's creation to Ready.
func podStart(ctx context.Context, target load.Target) (float64, error) {
	var samples load.Samples
	for i := range unitPods {
		// A kubelet looks at its containers once a second. Pods made right after one another would all meet it at the same phase.
		if err := rig.Sleep(ctx, time.Duration(i)*time.Second/unitPods); err != nil {
			return 0, err
		}
		each, err := load.Work{Pods: 1, Token: true, Image: load.Pause}.Run(ctx, target)
		if err != nil {
			return 0, err
		}
		samples = append(samples, each[0]...)
	}
	_, err := load.Delete(ctx, unitPods, target)
	return samples.Latencies().Percentile(50), err
}

// timeCreation also notes how soon the tenant could have had pods stored in it.
func (b *bench) timeCreation(ctx context.Context, s *supercluster.Super, name string) (took time.Duration, err error) {
	group, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	group.Go(func() error {
		err := s.AwaitDefaultAccount(ctx, name)
		if err == nil {
			b.Add("tenant_ready_s", time.Since(began).Seconds())
		}
		return err
	})
	group.Go(func() error {
		err := s.CreateTenant(ctx, name)
		took = time.Since(began)
		return err
	})
	err = group.Wait()
	return took, err
}

func timeWaking(ctx context.Context, s *supercluster.Super, name string) (time.Duration, error) {
	tenant, err := s.SaveKubeconfig(ctx, name)
	if err != nil {
		return 0, err
	}
	if err := s.Run(ctx, "nested", "sleep", name, "--wait", kubectl.Timeout); err != nil {
		return 0, err
	}
	if err := s.AwaitStopped(ctx, name); err != nil {
		return 0, err
	}
	return tenant.Time(ctx, "get", "pods")
}

func timeDeletion(ctx context.Context, s *supercluster.Super, name string) (time.Duration, error) {
	if err := s.Run(ctx, "nested", "wake", name, "--wait", kubectl.Timeout); err != nil {
		return 0, err
	}
	tenant, err := s.Connect(ctx, name)
	if err != nil {
		return 0, err
	}
	if _, err := (load.Work{Pods: podsAtDeletion, Clients: clients, Token: true, Image: load.Pause}).Run(ctx, tenant.Target); err != nil {
		return 0, err
	}
	took, err := s.Time(ctx, "nested", "delete", name, "--wait", kubectl.Timeout)
	if err != nil {
		return 0, err
	}
	return took, s.Purge(ctx, name)
}
