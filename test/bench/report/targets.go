package report

import (
	"errors"
	"fmt"
	"math"
)

// target is the range that a figure's median is to be in.
type target struct {
	key         string
	least, most float64
}

func atMost(key string, most float64) target   { return target{key, math.Inf(-1), most} }
func atLeast(key string, least float64) target { return target{key, least, math.Inf(1)} }

var targets = []target{
	atMost("pool_claim_units", 0.6),
	atMost("create_units", 5),
	atMost("delete_units", 6),
	atMost("wake_units", 4),
	atMost("tenant_idle_mib", 180),
	atMost("tenant_idle_cpu_ratio", 0.45),
	atMost("tenant_resting_mib", 12),

	atLeast("lean_throughput_ratio", 0.36),
	atMost("lean_light_p50_ratio", 1.7),
	atMost("lean_delete_p50_ratio", 3),
	atMost("installed_overhead_ratio", 1.02),
	atMost("light_p50_ratio", 1.9),
	atMost("syncer_cpu_ratio", 0.3),
	atMost("syncer_cpu_ratio_token", 0.5),
	atMost("syncer_kb_per_pod", 8),
	atMost("writes_per_pod", 3.2),
	atMost("writes_per_pod_token", 5.2),
	atMost("uncached_reads", 0),
	atMost("uncached_reads_token", 0),

	atMost("fair_slowdown", 2),
	{"weight_ratio", 2.55, 3.45},

	atMost("idle_writes", 0),
	atMost("node_update_writes", 0),
	atMost("syncer_kb_per_tenant", 700),
	atMost("restart_writes_to_standing", 0),
	atMost("failover_over_lease", 1.3),
	atMost("shard_memory_share", 0.5),
	atMost("shard_pods_restarted", 0),

	atMost("churn_leaked_objects", 0),
	atMost("churn_syncer_memory_ratio", 1.1),
	atMost("churn_manager_memory_ratio", 1.1),
}

func (t target) String() string {
	switch {
	case math.IsInf(t.least, 0):
		return fmt.Sprint("≤ ", t.most)
	case math.IsInf(t.most, 0):
		return fmt.Sprint("≥ ", t.least)
	}
	return fmt.Sprint(t.least, " to ", t.most)
}

type verdict string

const (
	met    verdict = "met"
	missed verdict = "MISSED"
	notRun verdict = "not run"
)

func (t target) judge(runs Runs) verdict {
	switch {
	case len(runs) == 0:
		return notRun
	case runs.Median() < t.least || runs.Median() > t.most:
		return missed
	}
	return met
}

// Misses returns an error that names each target which one of the stages has missed. The stages must have begun.
func (r *Report) Misses(stages ...string) (err error) {
	for _, name := range stages {
		for _, t := range targets {
			runs := r.stages[name].Figures[t.key]
			if t.judge(runs) == missed {
				err = errors.Join(err, fmt.Errorf("%s is %v, and its target is %s", t.key, runs.Median(), t))
			}
		}
	}
	return err
}
