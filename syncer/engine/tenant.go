package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/fairqueue"
)

// Tenant is a session with one tenant.
type Tenant struct {
	Settings
	// Above is the tenant's own cluster, and Below the super cluster.
	Above, Below *Cluster

	ctx     context.Context
	cancel  context.CancelFunc
	changed func()

	kinds                  map[string]Kind
	onAbove, onBelow       handlers
	foreground, background *fairqueue.Flow[Key]
	backoff                workqueue.TypedRateLimiter[Key]
	locks                  locks
	refs                   refs
	// warm is set once every cache is full. Until then a missing object proves nothing, and nothing is reconciled.
	warm      atomic.Bool
	replaying sync.RWMutex

	mu          sync.Mutex
	unreachable error
	required    map[Key]error
}

// Connect starts syncing a tenant's kinds, in place of any earlier session with it, and returns at once.
// Changed is called whenever the tenant's Health may be different.
func (e *Engine) Connect(settings Settings, config *rest.Config, kinds []Kind, changed func()) (*Tenant, error) {
	e.Disconnect(settings.ID)
	above, err := newCluster(config, false)
	if err != nil {
		return nil, err
	}
	t := &Tenant{
		Settings: settings, Above: above, Below: e.below, changed: changed,
		kinds: map[string]Kind{}, onAbove: handlers{}, onBelow: handlers{}, required: map[Key]error{},
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[Key](firstRetry, slowestRetry),
	}
	t.ctx, t.cancel = context.WithCancel(klog.NewContext(e.ctx, klog.FromContext(e.ctx).WithValues("tenant", t.Name, "id", t.ID)))
	t.foreground, t.background = e.queue.Flow(int(t.Policy.Weight), t.work), e.queue.Flow(1, t.work)

	watches := []Watch{Namespaces.Below(nil), Events.Above(nil)}
	for _, kind := range kinds {
		t.kinds[kind.Name] = kind
		watches = append(watches, kind.Watches...)
		for _, key := range kind.Required {
			t.required[key] = ErrStarting
			t.Enqueue(key)
		}
	}
	for _, w := range watches {
		side := t.onAbove
		if w.below {
			side = t.onBelow
		}
		side[w.resource.GroupVersionResource] = append(side[w.resource.GroupVersionResource], w.handle)
	}
	e.mu.Lock()
	e.tenants[t.ID] = t
	e.mu.Unlock()
	go t.run(e, watches)
	return t, nil
}

// fill starts the caches and waits until they are full. Only then are the handlers shown what exists, as they may read
// any cache.
func (t *Tenant) fill(e *Engine, watches []Watch) error {
	stores := map[*store]struct{}{}
	for _, w := range watches {
		s, err := t.watch(e, w)
		if err != nil {
			return err
		}
		stores[s] = struct{}{}
	}
	for s := range stores {
		select {
		case <-s.informer.HasSyncedChecker().Done():
		case <-t.ctx.Done():
			return t.ctx.Err()
		}
	}
	// Events wait during the replay, which would otherwise show an old state after a newer one.
	t.replaying.Lock()
	defer t.replaying.Unlock()
	t.warm.Store(true)
	for s := range stores {
		side := t.onAbove
		if s.super {
			side = t.onBelow
		}
		for _, obj := range t.existing(s) {
			for _, handle := range side[s.GroupVersionResource] {
				handle(t, nil, obj)
			}
		}
	}
	return nil
}

func (t *Tenant) watch(e *Engine, w Watch) (*store, error) {
	if w.below {
		return e.watchBelow(w.resource)
	}
	selector := ""
	if w.resource.onlyManaged {
		selector = keys.Managed
	}
	return t.Above.watch(t.ctx, w.resource, selector, func(old, now client.Object) {
		t.notify(t.onAbove, w.resource.GroupVersionResource, old, now)
	})
}

// existing returns the cached objects that concern the tenant.
func (t *Tenant) existing(s *store) []client.Object {
	all := Store[client.Object]{s}
	switch {
	case !s.super || s.scope == Shared:
		return all.List("")
	case s.scope == Copies:
		return all.Of(t)
	}
	var objects []client.Object
	for _, namespace := range Namespaces.In(t.Below).Of(t) {
		objects = append(objects, all.List(namespace.Name)...)
	}
	return objects
}

func (t *Tenant) notify(side handlers, resource schema.GroupVersionResource, old, now client.Object) {
	if !t.warm.Load() || t.ctx.Err() != nil {
		return
	}
	t.replaying.RLock()
	defer t.replaying.RUnlock()
	for _, handle := range side[resource] {
		handle(t, old, now)
	}
}

func (t *Tenant) stop() {
	t.cancel()
	t.foreground.Close()
	t.background.Close()
	t.Above.http.CloseIdleConnections()
}
