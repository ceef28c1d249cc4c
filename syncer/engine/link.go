package engine

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/remote"
)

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
