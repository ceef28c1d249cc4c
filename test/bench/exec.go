package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
)

const (
	busybox    = "busybox:1.37"
	execBytes  = 256 * mib
	execRounds = 5
)

type counter struct{ bytes int }

func (c *counter) Write(p []byte) (int, error) {
	c.bytes += len(p)
	return len(p), nil
}

// exec reads from a tenant's pod and from a plain one in turn.
func (b *bench) exec(ctx context.Context, s superCluster, name string) error {
	sides := []string{"--kubeconfig=" + os.Getenv("KUBECONFIG"), "--kubeconfig=" + s.kubeconfig(name)}
	if err := kubectl(ctx, io.Discard, "create", "namespace", space, sides[1]); err != nil {
		return err
	}
	for _, side := range sides {
		if err := errors.Join(
			kubectl(ctx, io.Discard, "wait", "--for=create", side, "serviceaccount/default"),
			kubectl(ctx, io.Discard, "run", "source", side, "--image="+busybox, "--overrides={\"spec\": {\"terminationGracePeriodSeconds\": 1}}", "--", "sleep", "3600"),
			kubectl(ctx, io.Discard, "wait", "--for=condition=Ready", side, "pod/source", "--timeout=2m"),
		); err != nil {
			return err
		}
	}
	before, err := s.relayCPU(ctx, name)
	if err != nil {
		return err
	}
	var rates [2][]float64
	for round := range 2 * execRounds {
		rate, err := execRate(ctx, sides[round%2])
		// A plain pod's stream passes nothing of ours, and Kubernetes can drop its last buffers. A tenant's gets no second try.
		if err != nil && round%2 == 0 {
			rate, err = execRate(ctx, sides[0])
		}
		if err != nil {
			return err
		}
		rates[round%2] = append(rates[round%2], rate)
	}
	direct, nested := load.Sorted(rates[0]).Percentile(50), load.Sorted(rates[1]).Percentile(50)
	b.Set("direct_exec_mib_per_s", direct)
	b.Set("exec_mib_per_s", nested)
	b.Set("exec_ratio", nested/direct)
	after, err := s.relayCPU(ctx, name)
	for program := range after {
		b.Set("exec_cpu_ms_per_mib_"+program, 1000*(after[program]-before[program])/(execRounds*execBytes/mib))
	}
	return err
}

// execRate returns the MiB a second of one stream, which must bring every byte.
func execRate(ctx context.Context, side string) (float64, error) {
	read, began := &counter{}, time.Now()
	err := kubectl(ctx, read, "exec", "source", side, "--", "dd", "if=/dev/zero", "bs=1M", "count="+strconv.Itoa(execBytes/mib))
	if read.bytes != execBytes {
		err = errors.Join(err, fmt.Errorf("read %d of %d bytes with %s", read.bytes, execBytes, side))
	}
	return execBytes / mib / time.Since(began).Seconds(), err
}

// relayCPU returns the seconds that have been used by the two programs which only a tenant's stream passes.
func (s superCluster) relayCPU(ctx context.Context, tenant string) (map[string]float64, error) {
	seconds := map[string]float64{}
	for program, selector := range map[string]string{
		"apiserver": clusterv1.ClusterNameLabel + "=" + tenant + "," + keys.Component + "=" + names.APIServer,
		"vn_agent":  "app.kubernetes.io/name=" + names.VNAgent,
	} {
		pods, err := s.pods(ctx, selector)
		if err != nil {
			return nil, err
		}
		for _, pod := range pods {
			used, err := podUsage(pod)
			if err != nil {
				return nil, err
			}
			seconds[program] += used.CPU.Seconds()
		}
	}
	return seconds, nil
}
