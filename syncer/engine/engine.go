// Package engine is the part of the syncer that knows no kind: caches of both sides, the fair queue between them,
// ownership, the dependency index, and writing only on change.
//
// A tenant's own cluster is "above" and the super cluster "below". A [Kind] says which events matter and how to
// reconcile one [Key]; [Down] and [Up] make a Kind of a declaration. The engine holds no state that the API servers
// lack, so it may be killed at any line.
package engine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/fairqueue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/quota"
)

const (
	// workers is how many keys are reconciled at once, beyond the one that each tenant is always granted.
	workers = 24
	// window is how many paced copies may be on their way at once. The rest of a backlog stays in our queue, which is
	// fair, and out of the super scheduler's, which is not.
	window = 32
)

// Engine syncs the tenants of one shard.
type Engine struct {
	// ctx bounds the super cluster's watches, which start when the first tenant needs them.
	ctx          context.Context
	shard        string
	below        *Cluster
	queue, paced *fairqueue.Queue[Key]
	runway       runway
	ledger       *quota.Ledger

	// TargetKinds returns what is synced for a tenant in a target, and Uses reports whether a warm tenant has anything
	// there. Both must be set before SetTarget is called.
	TargetKinds func(Settings) []Controller
	Uses        func(t *Session, target string) bool
	targets     atomic.Pointer[[]*Target]
	// branching lets one caller at a time start and end branches.
	branching sync.Mutex
	// isTarget is set on a Link's engine.
	isTarget bool
	// draft stands in for the ledger on a Link's engine, until quota counts the target by that link.
	draft    *quota.Ledger
	drafting sync.Mutex

	mu      sync.RWMutex
	tenants map[string]*Session
	counted map[string]*Link
}

// New returns an engine that works until ctx ends.
func New(ctx context.Context, super *rest.Config, shard string) (*Engine, error) {
	below, err := newCluster(super, nil)
	if err != nil {
		return nil, err
	}
	e := &Engine{ctx: ctx, shard: shard, below: below, queue: fairqueue.New[Key](workers), paced: fairqueue.New[Key](window), tenants: map[string]*Session{}}
	e.ledger, e.counted, below.admit = &quota.Ledger{}, map[string]*Link{}, e.admit
	return e, nil
}

// Tenant returns the connected tenant with that id, or nil.
func (e *Engine) Tenant(id string) *Session {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.tenants[id]
}

// Tenants returns those that are connected.
func (e *Engine) Tenants() []*Session {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return slices.Collect(maps.Values(e.tenants))
}

// Disconnect stops syncing a tenant and deletes nothing. It returns when no reconcile of the tenant's is running.
func (e *Engine) Disconnect(id string) {
	e.mu.Lock()
	t := e.tenants[id]
	delete(e.tenants, id)
	e.mu.Unlock()
	if t != nil {
		t.stop()
	}
}

// watchBelow returns the super cluster's cache of a resource, which all tenants share.
func (e *Engine) watchBelow(r resource) (*store, error) {
	selector := ""
	if r.scope == Copies {
		selector = keys.Shard + "=" + e.shard
	}
	var concerns func(string) bool
	if r.scope == InNamespaces {
		concerns = e.hasNamespace
	}
	var keeps func(client.Object) bool
	if e.isTarget && r.serves != nil {
		keeps = func(obj client.Object) bool { return r.serves(obj, e.hasNamespace) }
	}
	return e.below.watch(e.ctx, r, selector, observer{
		concerns: concerns, keeps: keeps,
		count: func(old, now client.Object) {
			if e.charges(r) && e.book(r, old, now) {
				for _, t := range e.concerned(r.scope, either(old, now)) {
					for _, session := range t.Everywhere() {
						session.retryOverQuota()
					}
				}
			}
		},
		notify: func(old, now client.Object) {
			for _, t := range e.concerned(r.scope, either(old, now)) {
				t.notify(t.onBelow, r.GroupVersionResource, old, now)
			}
		},
	})
}

// hasNamespace reports whether a super namespace is this shard's. It waits until that is known.
func (e *Engine) hasNamespace(name string) bool {
	namespaces := Namespaces.In(e.below)
	select {
	case <-namespaces.s.full:
	case <-e.ctx.Done():
	}
	_, ok := namespaces.Get("", name)
	return ok
}

// concerned returns the tenants that an object of the super cluster may matter to.
func (e *Engine) concerned(scope Scope, obj client.Object) []*Session {
	if scope == Shared {
		return e.Tenants()
	}
	if scope == InNamespaces {
		namespace, ok := Namespaces.In(e.below).Get("", obj.GetNamespace())
		if !ok {
			return nil
		}
		obj = namespace
	}
	if t := e.Tenant(obj.GetLabels()[keys.Tenant]); t != nil {
		return []*Session{t}
	}
	return nil
}

func either(old, now client.Object) client.Object {
	if now != nil {
		return now
	}
	return old
}

type handlers map[schema.GroupVersionResource][]handler
