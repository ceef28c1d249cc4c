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
	// Link is nil while it does not answer. Lost is set once that, or the filling of the caches, has lasted for its grace period.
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

func (l *Link) stores() []*store {
	l.engine.below.mu.RLock()
	defer l.engine.below.mu.RUnlock()
	return slices.Collect(maps.Values(l.engine.below.stores))
}

// Filling reports whether a cache that the branches wait for has yet to be listed.
func (l *Link) Filling() bool {
	return slices.ContainsFunc(l.stores(), func(s *store) bool {
		select {
		case <-s.full:
			return false
		default:
			return s.kind != Events.Kind
		}
	})
}

func (l *Link) stop() {
	l.cancel()
	for _, s := range l.stores() {
		<-s.stopped
	}
	utilnet.CloseIdleConnectionsFor(l.engine.below.http.Transport)
}

// forget takes a stopped link's objects of one kind, or with "" of all, out of the tenants' totals.
func (l *Link) forget(kind string) {
	for _, s := range l.stores() {
		for _, r := range s.table.all() {
			if kind == "" || kind == s.kind {
				s.count(s.table.set(r.name, nil))
			}
		}
	}
}

// count has a link, or none, take the place of the one by which quota has counted a target. That one counts on after it
// has stopped, or each new token would be a way past a quota. The caller holds the branching lock.
func (e *Engine) count(target string, link *Link) {
	e.mu.Lock()
	before := e.counted[target]
	if e.counted[target] = link; link == nil {
		delete(e.counted, target)
	}
	e.mu.Unlock()
	if before != nil && before != link {
		before.forget("")
	}
}

// Counted reports whether the tenant's totals have what is in a target, or what was last seen there.
func (t *Tenant) Counted(target string) bool { return t.home.engine.countedBy(target) != nil }

func (e *Engine) countedBy(target string) *Link {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.counted[target]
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
	var concerned []*Tenant
	for _, t := range tenants {
		allows := func(target *Target) bool { return target != nil && t.Policy.AllowsTarget(name, target.Labels) }
		if t.prune(name); t.Warm() && (allows(before) || allows(now) || e.Uses(t, name)) {
			concerned = append(concerned, t)
		}
	}
	all := slices.DeleteFunc(slices.Clone(e.Targets()), func(other *Target) bool { return other == before })
	if now != nil {
		all = append(all, now)
	}
	slices.SortFunc(all, func(a, b *Target) int { return cmp.Compare(a.Name, b.Name) })
	e.targets.Store(&all)
	if before != nil && before.Link != nil && (now == nil || now.Link != before.Link) {
		if before.Link.stop(); before.Link != e.countedBy(name) {
			before.Link.forget("")
		}
	}
	if last := e.countedBy(name); now == nil {
		e.count(name, nil)
	} else if now.Lost && last != nil && last != now.Link {
		// Their replacements need the room, as do those of a lost node's pods.
		last.forget("Pod")
	}
	for _, t := range tenants {
		if t.Warm() {
			t.branchOut()
		}
	}
	for _, t := range concerned {
		t.refresh()
	}
}
