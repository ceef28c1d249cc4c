package syncer

import (
	"context"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/tenants"
)

// Leader is the part of Setup that a shard's leader runs. It does nothing until Preload or Start is called.
type Leader struct {
	engine   *engine.Engine
	registry *tenants.Registry
	// Start adds the leader's controllers to the manager, which may have started.
	Start func() error
}

// Preload begins to fill the caches of a replica that is about to lead, and writes nothing. The shard's last leader must
// have stopped writing. Call finish before Start. If it reports false, the caches may be stale, and the Leader must not be
// started.
func (l *Leader) Preload(ctx context.Context) (finish func() bool) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		l.registry.Preload(ctx)
	}()
	return func() bool {
		cancel()
		<-done
		return l.engine.EndPreload()
	}
}
