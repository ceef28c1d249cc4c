package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/kubectl"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/supercluster"
)

const churnWidth = 5

// churn makes and deletes tenants, each with a pod and a Service.
func (b *bench) churn(ctx context.Context, s *supercluster.Super) error {
	return b.repeat(func(run int) error {
		before, err := inventory(ctx, s)
		if err != nil {
			return err
		}
		rounds, used := b.tenants/10/churnWidth, map[string][]float64{}
		for round := range rounds {
			var group errgroup.Group
			for i := range churnWidth {
				group.Go(func() error { return live(ctx, s, fmt.Sprintf("churn-%d-%d-%d", run, round, i)) })
			}
			if err := group.Wait(); err != nil {
				return err
			}
			for _, program := range []string{"syncer", "manager"} {
				most, err := leaderMemory(ctx, s, program)
				if err != nil {
					return err
				}
				used[program] = append(used[program], most)
			}
			fmt.Printf("Round %d of %d: syncer %.1f MiB, manager %.1f MiB\n", round+1, rounds, used["syncer"][round], used["manager"][round])
		}
		b.Add("churn_tenants", float64(rounds*churnWidth))
		// The last quarter of the rounds is set against the second, as the first has the warming up.
		for program, series := range used {
			n := max(rounds/4, 1)
			b.Add("churn_"+program+"_memory_ratio", load.Sorted(series[rounds-n:]).Percentile(50)/load.Sorted(series[n:2*n]).Percentile(50))
		}
		if err := rig.Sleep(ctx, 30*time.Second); err != nil {
			return err
		}
		after, err := inventory(ctx, s)
		leaked := sets.List(after.Difference(before))
		for _, name := range leaked {
			fmt.Fprintln(os.Stderr, "Left behind:", name)
		}
		b.Add("churn_leaked_objects", float64(len(leaked)))
		return err
	})
}

func live(ctx context.Context, s *supercluster.Super, name string) error {
	tenant, err := s.StartTenant(ctx, name)
	if err != nil {
		return err
	}
	if err := tenant.RunEach(ctx,
		[]string{"run", "work", "--image=" + load.Pause, "--port=80", "--expose"},
		[]string{"wait", "--for=condition=Ready", "pod/work", kubectl.Timeout},
	); err != nil {
		return err
	}
	return s.Purge(ctx, name)
}

// leaderMemory returns the MiB of a program's largest replica.
func leaderMemory(ctx context.Context, s *supercluster.Super, program string) (most float64, err error) {
	replicas, err := s.Usage(ctx, supercluster.ProgramSelector("nested-"+program))
	for _, replica := range replicas {
		most = max(most, replica.Memory/mib)
	}
	return most, err
}

// inventory names every object of the super cluster, but for events, which expire.
func inventory(ctx context.Context, s *supercluster.Super) (sets.Set[string], error) {
	kinds, err := s.Output(ctx, "api-resources", "--verbs=list,delete", "-o=name")
	if err != nil {
		return nil, err
	}
	lasting := sets.New(strings.Fields(kinds)...).Delete("events", "events.events.k8s.io")
	objects, err := s.Output(ctx, "get", strings.Join(sets.List(lasting), ","), "--all-namespaces",
		`-o=jsonpath={range .items[*]}{.kind}/{.metadata.namespace}/{.metadata.name} {end}`)
	return sets.New(strings.Fields(objects)...), err
}
