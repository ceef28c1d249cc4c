package engine

import (
	"k8s.io/client-go/rest"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// Preload is Connect for a syncer that is about to lead. It only fills the caches of the tenant and of the home cluster:
// no handler or reconcile runs until [Tenant.Start]. No other syncer may still be writing for the tenant, or one cache
// could show the result of a change that another has yet to show.
func (e *Engine) Preload(settings translate.Settings, config *rest.Config, changed func()) (*Tenant, error) {
	t, err := e.add(settings, config, changed)
	if err != nil {
		return nil, err
	}
	go func() {
		if t.identity.verify(t.ctx) == nil {
			home := t.sessions.Home()
			home.startCaches(home.Controllers.initial)
		}
	}()
	return t, nil
}

// EndPreload disconnects each tenant of which a watch has broken, because its cache may have fallen behind. It reports
// false if that has happened in the home cluster. The engine must then not be used.
func (e *Engine) EndPreload() bool {
	interrupted := func(c *resourceCache) bool { return c.Interrupted() }
	for _, t := range e.Tenants() {
		// A new connection would not know why this one has failed for good.
		if t.ctx.Err() == nil && t.caches.find(interrupted) != nil {
			e.Disconnect(t.ID)
		}
	}
	return e.clusters.home().Link.caches.find(interrupted) == nil
}
