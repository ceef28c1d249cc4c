package engine

import (
	"context"
	"fmt"
	"runtime/debug"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/quota"
)

// fill starts the caches and waits until they are full. Only then are the handlers shown what exists, as they may read
// any cache.
func (t *Session) fill(watches []Watch) error {
	stores, err := t.awaitCaches(t.ctx, watches)
	if err != nil {
		return err
	}
	t.warmUp(watches, stores)
	return nil
}

// warmUp makes the session warm, given its full caches.
func (t *Session) warmUp(watches []Watch, stores []*store) {
	t.subscribe(watches, stores)
	t.warm.Store(true)
}

// awaitCaches returns the cache of each watch, once all are full.
func (t *Session) awaitCaches(ctx context.Context, watches []Watch) ([]*store, error) {
	stores := make([]*store, len(watches))
	for i, w := range watches {
		var err error
		if stores[i], err = t.watch(w); err != nil {
			return nil, err
		}
	}
	for _, s := range stores {
		t.awaited.Store(new("waiting to list " + s.String()))
		select {
		case <-s.full:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if t.Arriving {
		return stores, t.bringOver(ctx, stores)
	}
	return stores, nil
}

// subscribe shows each watch what exists, and from then on what changes.
func (t *Session) subscribe(watches []Watch, stores []*store) {
	done := make(chan struct{})
	// Events queue up behind the replay, which would otherwise show an old state after a newer one.
	t.dispatch.do(func() {
		defer close(done)
		t.replay(watches, stores)
	})
	<-done
}

// replay goes through each cache once, for all its watches, so that an object is decoded once.
func (t *Session) replay(watches []Watch, stores []*store) {
	var order []*store
	added := map[*store][]handler{}
	for i, w := range watches {
		if w.handle == nil {
			continue
		}
		side, s := t.onAbove, stores[i]
		if w.below {
			side = t.onBelow
		}
		side[s.GroupVersionResource] = append(side[s.GroupVersionResource], w.handle)
		if added[s] = append(added[s], w.handle); len(added[s]) == 1 {
			order = append(order, s)
		}
	}
	for _, s := range order {
		for _, r := range t.existing(s) {
			t.handle(added[s], nil, s.table.unpack(r))
		}
	}
}

func (t *Session) handle(all []handler, old, now client.Object) {
	for _, handle := range all {
		t.guardedHandle(handle, old, now)
	}
}

// guardedHandle keeps one tenant's odd object from ending the process that serves them all.
func (t *Session) guardedHandle(handle handler, old, now client.Object) {
	defer func() {
		if cause := recover(); cause != nil {
			klog.FromContext(t.ctx).Error(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()), "Handler failed", "object", klog.KObj(either(old, now)))
		}
	}()
	handle(t, old, now)
}

func (t *Session) watch(w Watch) (*store, error) {
	if w.below {
		return t.engine.watchBelow(w.resource)
	}
	selector := ""
	if w.resource.onlyManaged {
		selector = keys.Managed
	}
	t = t.home
	return t.Tenant.watch(t.ctx, w.resource, selector, observer{
		count: func(old, now client.Object) {
			t.noteRevision(w.resource, old, now)
			t.meter.observe(old, now)
		},
		notify: func(old, now client.Object) {
			size := quota.Size(old) + quota.Size(now)
			t.meter.backlog.Add(size)
			t.notify(t.onAbove, w.resource.GroupVersionResource, old, now)
			for _, branch := range t.branchList() {
				branch.notify(branch.onAbove, w.resource.GroupVersionResource, old, now)
			}
			t.dispatch.do(func() { t.meter.backlog.Add(-size) })
		},
	})
}

// existing returns the cached objects that concern the tenant.
func (t *Session) existing(s *store) (rows []*row) {
	switch {
	case !s.super || s.scope == Shared:
		return s.table.all()
	case s.scope.counts():
		return s.table.matching(TenantIndex, t.ID)
	}
	for _, namespace := range Namespaces.In(t.Super).Names(TenantIndex, t.ID) {
		rows = append(rows, s.table.matching(NamespaceIndex, namespace.Name)...)
	}
	return rows
}

func (t *Session) notify(side handlers, resource schema.GroupVersionResource, old, now client.Object) {
	if t.ctx.Err() == nil {
		t.dispatch.do(func() { t.handle(side[resource], old, now) })
	}
}
