package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
)

const churnWidth = 5

// churn makes and deletes tenants, each with a pod and a Service.
func (b *bench) churn(ctx context.Context) error {
	return b.withSuperCluster(ctx, func(s superCluster) error {
		before, err := inventory(ctx)
		if err != nil {
			return err
		}
		rounds, used := b.tenants/10/churnWidth, map[string][]float64{}
		for round := range rounds {
			var group errgroup.Group
			for i := range churnWidth {
				group.Go(func() error { return s.live(ctx, fmt.Sprintf("churn-%d-%d", round, i)) })
			}
			if err := group.Wait(); err != nil {
				return err
			}
			for _, program := range []string{"syncer", "manager"} {
				most, err := s.leaderMemory(ctx, program)
				if err != nil {
					return err
				}
				used[program] = append(used[program], most)
			}
			fmt.Printf("Round %d of %d: syncer %.1f MiB, manager %.1f MiB\n", round+1, rounds, used["syncer"][round], used["manager"][round])
		}
		b.Set("churn_tenants", float64(rounds*churnWidth))
		// The last quarter of the rounds is set against the second, as the first has the warming up.
		for program, series := range used {
			n := max(rounds/4, 1)
			b.Set("churn_"+program+"_memory_ratio", load.Sorted(series[rounds-n:]).Percentile(50)/load.Sorted(series[n:2*n]).Percentile(50))
		}
		if err := sleep(ctx, 30*time.Second); err != nil {
			return err
		}
		after, err := inventory(ctx)
		leaked := sets.List(after.Difference(before))
		for _, name := range leaked {
			fmt.Fprintln(os.Stderr, "Left behind:", name)
		}
		b.Set("churn_leaked_objects", float64(len(leaked)))
		return err
	})
}

func (s superCluster) live(ctx context.Context, name string) error {
	if err := kubectl(ctx, io.Discard, "nested", "create", name, "--wait", "--timeout=10m"); err != nil {
		return err
	}
	if _, err := s.connect(ctx, name); err != nil {
		return err
	}
	in := "--kubeconfig=" + s.kubeconfig(name)
	for _, step := range [][]string{
		{"run", "work", in, "--namespace=default", "--image=" + image, "--port=80", "--expose"},
		{"wait", "--for=condition=Ready", in, "--namespace=default", "pod/work", "--timeout=5m"},
		{"nested", "delete", name, "--purge", "--wait", "--timeout=10m"},
	} {
		if err := kubectl(ctx, io.Discard, step...); err != nil {
			return err
		}
	}
	return nil
}

// leaderMemory returns the MiB of a program's largest replica. A restart, which would hide a leak, is an error.
func (s superCluster) leaderMemory(ctx context.Context, program string) (most float64, err error) {
	pods, err := s.pods(ctx, "app.kubernetes.io/name=nested-"+program)
	for _, pod := range pods {
		used, err := podUsage(pod)
		if err != nil {
			return 0, err
		}
		if pod.Status.ContainerStatuses[0].RestartCount > 0 {
			return 0, fmt.Errorf("%s has restarted", pod.Name)
		}
		most = max(most, used.Memory/mib)
	}
	return most, err
}

// inventory names every object of the super cluster, but for events, which expire.
func inventory(ctx context.Context) (sets.Set[string], error) {
	var kinds, objects strings.Builder
	if err := kubectl(ctx, &kinds, "api-resources", "--verbs=list,delete", "-o=name"); err != nil {
		return nil, err
	}
	lasting := sets.New(strings.Fields(kinds.String())...).Delete("events", "events.events.k8s.io")
	err := kubectl(ctx, &objects, "get", strings.Join(sets.List(lasting), ","), "--all-namespaces",
		`-o=jsonpath={range .items[*]}{.kind}/{.metadata.namespace}/{.metadata.name} {end}`)
	return sets.New(strings.Fields(objects.String())...), err
}
