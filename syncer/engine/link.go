package engine

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/quota"
)

// Link is an engine for one target, with caches, workers and a window of its own, so that a target that hangs holds up
// no other. Each tenant has a branch of its session there.
type Link struct {
	*targetcluster.Connection
	// Silent is set from the first probe that fails until one succeeds.
	Silent atomic.Bool

	engine *Engine
	cancel context.CancelFunc
}

// NewLink returns a link to be given to SetTarget, which takes it over.
func (e *Engine) NewLink(connection *targetcluster.Connection) (*Link, error) {
	ctx, cancel := context.WithCancel(e.ctx)
	far, err := New(ctx, connection.Config, targetcluster.Shard)
	if err != nil {
		cancel()
		return nil, err
	}
	far.ledger, far.draft, far.isTarget = e.ledger, &quota.Ledger{}, true
	return &Link{Connection: connection, engine: far, cancel: cancel}, nil
}

func (l *Link) stores() []*store {
	l.engine.below.mu.RLock()
	defer l.engine.below.mu.RUnlock()
	return slices.Collect(maps.Values(l.engine.below.stores))
}

// Filling reports whether a cache that the branches wait for has yet to be listed.
func (l *Link) Filling() bool {
	return slices.ContainsFunc(l.stores(), func(s *store) bool { return !s.isFull() && s.kind != Events.Kind })
}

// Lag returns the longest that one of those caches, once listed, has now gone without a watch or a new list.
func (l *Link) Lag() (longest time.Duration) {
	for _, s := range l.stores() {
		if s.isFull() && s.kind != Events.Kind {
			longest = max(longest, s.lag.duration())
		}
	}
	return longest
}

func (s *store) isFull() bool {
	select {
	case <-s.full:
		return true
	default:
		return false
	}
}

func (l *Link) stop() {
	l.cancel()
	for _, s := range l.stores() {
		<-s.stopped
	}
	utilnet.CloseIdleConnectionsFor(l.engine.below.http.Transport)
}
