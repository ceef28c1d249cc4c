package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/remote"
)

// Target is what is known of another super cluster. A value is never changed, but replaced by SetTarget.
type Target struct {
	Name   string
	Labels map[string]string
	Routed bool
	// Trouble, fit for a tenant to read, is why it takes no pods though it may answer.
	Trouble string
	// Draining has its pods leave. DrainingSince is zero if that time is not known.
	Draining      bool
	DrainingSince time.Time
	// Link is nil while it does not answer, and Lost is set once that has lasted for its grace period.
	Link *Link
	Lost bool
}

// Link is an engine for one target, with caches, workers and a window of its own, so that a target that hangs holds up
// no other. Each tenant has a branch of its session there.
type Link struct {
	*remote.Connection
	// Silent is set from the first probe that fails until one succeeds.
	Silent atomic.Bool

	engine *Engine
	cancel context.CancelFunc
}

// NewLink returns a link to be given to SetTarget, which takes it over.
func (e *Engine) NewLink(connection *remote.Connection) (*Link, error) {
	ctx, cancel := context.WithCancel(e.ctx)
	far, err := New(ctx, connection.Config, remote.Shard)
	if err != nil {
		cancel()
		return nil, err
	}
	far.ledger, far.isTarget = e.ledger, true
	return &Link{Connection: connection, engine: far, cancel: cancel}, nil
}

// close takes the target's objects out of the tenants' totals, as a quota leaves out the pods of a lost node.
func (l *Link) close() {
	l.cancel()
	l.engine.below.mu.RLock()
	stores := slices.Collect(maps.Values(l.engine.below.stores))
	l.engine.below.mu.RUnlock()
	for _, s := range stores {
		<-s.stopped
		for _, r := range s.table.all() {
			s.count(s.table.unpack(r), nil)
		}
	}
	utilnet.CloseIdleConnectionsFor(l.engine.below.http.Transport)
}

// Targets returns all that exist, in the order of their names.
func (e *Engine) Targets() []*Target { return ptr.Deref(e.targets.Load(), nil) }

// Target returns the one with that name, or nil.
func (e *Engine) Target(name string) *Target {
	for _, target := range e.Targets() {
		if target.Name == name {
			return target
		}
	}
	return nil
}

// SetTarget replaces what is known of a target, or with nil forgets it. Each tenant's branch there starts anew. All
// targets must be known before a tenant connects, or its pods there would look lost.
func (e *Engine) SetTarget(name string, now *Target) {
	e.branching.Lock()
	defer e.branching.Unlock()
	before, tenants := e.Target(name), e.Tenants()
	for _, t := range tenants {
		t.prune(name)
	}
	all := slices.DeleteFunc(slices.Clone(e.Targets()), func(other *Target) bool { return other == before })
	if now != nil {
		all = append(all, now)
	}
	slices.SortFunc(all, func(a, b *Target) int { return cmp.Compare(a.Name, b.Name) })
	e.targets.Store(&all)
	if before != nil && before.Link != nil && (now == nil || now.Link != before.Link) {
		before.Link.close()
	}
	for _, t := range tenants {
		if t.Warm() {
			t.branchOut()
			t.refresh()
		}
	}
}
