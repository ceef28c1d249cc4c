// Package wide times the further things that a user waits for, each at a usual size and at ten times that, and beside the
// same in a plain cluster where there is such a thing.
package wide

import (
	"context"
	"fmt"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/report"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/supercluster"
)

// Timer makes the runs of each operation, and records them.
type Timer struct {
	Results *report.Stage
	Runs    int
	// Tenants is the larger number of tenants.
	Tenants int
}

// sizes returns the usual size and the large one.
func sizes(large int) []int { return []int{large / 10, large} }

// operation does something once, and returns how long the part took that a user waits for.
type operation func() (time.Duration, error)

// compare takes turns between an operation and its counterpart in a plain cluster, which may be nil.
func (t Timer) compare(name, size string, nested, plain operation) error {
	for range t.Runs {
		took, err := nested()
		var plainTook time.Duration
		if err == nil && plain != nil {
			plainTook, err = plain()
		}
		if err != nil {
			return fmt.Errorf("%s, %s: %w", name, size, err)
		}
		t.Results.AddTiming(name, size, took, plainTook)
	}
	return nil
}

// pair is a namespace of a tenant, and one of the super cluster that stands for a plain cluster.
type pair struct{ tenant, plain supercluster.Cluster }

// each does the same in both.
func (p pair) each(do func(supercluster.Cluster) error) error {
	if err := do(p.tenant); err != nil {
		return err
	}
	return do(p.plain)
}

// compareIn is like compare, for an operation that is the same in both.
func (t Timer) compareIn(p pair, name, size string, do func(supercluster.Cluster) (time.Duration, error)) error {
	return t.compare(name, size, func() (time.Duration, error) { return do(p.tenant) }, func() (time.Duration, error) { return do(p.plain) })
}

func startPair(ctx context.Context, s *supercluster.Super, name string) (pair, error) {
	tenant, err := s.StartTenant(ctx, name)
	return pair{tenant, s.Cluster}, err
}
