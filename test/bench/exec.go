package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/supercluster"
)

const (
	execBytes  = 256 * mib
	execRounds = 5
)

type counter struct{ bytes int }

func (c *counter) Write(p []byte) (int, error) {
	c.bytes += len(p)
	return len(p), nil
}

// exec reads from a tenant's pod and from a plain one in turn.
func (b *bench) exec(ctx context.Context, s *supercluster.Super) error {
	const name = "exec"
	tenant, err := s.StartTenant(ctx, name)
	if err != nil {
		return err
	}
	sides := []supercluster.Cluster{s.Cluster, tenant}
	if err := errors.Join(s.StartShell(ctx, "source"), tenant.StartShell(ctx, "source")); err != nil {
		return err
	}
	return b.repeat(func(int) error {
		before, err := relayCPU(ctx, s, name)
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
		b.Add("direct_exec_mib_per_s", direct)
		b.Add("exec_mib_per_s", nested)
		b.Add("exec_ratio", nested/direct)
		after, err := relayCPU(ctx, s, name)
		for program := range after {
			b.Add("exec_cpu_ms_per_mib_"+program, 1000*(after[program]-before[program])/(execRounds*execBytes/mib))
		}
		return err
	})
}

// execRate returns the MiB a second of one stream, which must bring every byte.
func execRate(ctx context.Context, side supercluster.Cluster) (float64, error) {
	read := &counter{}
	side.Out = read
	took, err := side.Time(ctx, "exec", "source", "--", "dd", "if=/dev/zero", "bs=1M", "count="+strconv.Itoa(execBytes/mib))
	if read.bytes != execBytes {
		err = errors.Join(err, fmt.Errorf("read %d of %d bytes with %s", read.bytes, execBytes, side.Kubeconfig))
	}
	return execBytes / mib / took.Seconds(), err
}

// relayCPU returns the seconds that have been used by the two programs which only a tenant's stream passes.
func relayCPU(ctx context.Context, s *supercluster.Super, tenant string) (map[string]float64, error) {
	seconds := map[string]float64{}
	for program, selector := range map[string]string{
		"apiserver": supercluster.ComponentSelector(tenant, names.APIServer),
		"vn_agent":  supercluster.ProgramSelector(names.VNAgent),
	} {
		used, err := s.Usage(ctx, selector)
		if err != nil {
			return nil, err
		}
		seconds[program] = used.Total().CPU.Seconds()
	}
	return seconds, nil
}
