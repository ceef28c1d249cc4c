package engine

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Key names one unit of a tenant's work, in the tenant's own names. Each tenant has a queue of its own.
type Key struct {
	// Target has Enqueue hand the key to the branch in that target. Empty is the session that is called.
	Target     string
	Controller string
	// Namespace is empty for what has none.
	Namespace string
	Name      string
}

// Controller keeps one sort of object in step.
type Controller struct {
	// Name is the Kind of its keys.
	Name    string
	Watches []Watch
	// Reconcile brings one key up to date, reading from the caches. An error has it tried again, ever more slowly.
	// One that lasts becomes an event on the tenant's object with that key, or else on its namespace.
	Reconcile func(ctx context.Context, t *Session, key Key) error
	// Subject, if set, gives the key of the object for such events, for a kind whose keys are not those of a resource.
	Subject func(Key) Key
	// Required are keys that are reconciled when the tenant connects. It is not ready until each has succeeded.
	Required []Key
	// Reported are like Required, but their failures are [Tenant.Troubles] and leave the tenant ready.
	Reported []Key
	// Retains names the kinds to which a kind that this one will [Tenant.Attach] may refer. Until [Tenant.Release], a copy
	// of theirs is not deleted merely because nothing is known to refer to it.
	Retains []string
	// Background keeps the kind's keys in a lane of their own, so that they do not delay the tenant's other work.
	Background bool
	// Deferred kinds fill their caches once the session is warm, so that a restart does not wait for them.
	Deferred bool
	// Pace, if set, bounds how many of the kind's copies are on their way at once, over all tenants. It reads the caches.
	Stage func(t *Session, key Key) Stage
}

// ErrWait is returned by a reconcile that cannot go on until something that it does not control has happened.
// Wrap it to say what.
var ErrWait = errors.New("waiting")

// Watch subscribes a Kind to the changes of a resource on one side.
type Watch struct {
	resource resource
	below    bool
	handle   handler
}

type handler func(t *Session, old, now client.Object)

// Change is an object before and after. Old is nil if it is new to the tenant's session, and Now if it is gone.
type Change[T client.Object] struct {
	Old, Now T
	// Last is Now, or Old if the object is gone.
	Last        T
	Added, Gone bool
}

// WatchTenant watches the resource in the tenant. The handler may be nil, and must not block or call a server.
func (r Resource[T]) WatchTenant(handle func(*Session, Change[T])) Watch {
	return Watch{resource: r.untyped(), handle: typed(handle)}
}

// WatchSuper watches the resource in the super cluster, as far as its Scope concerns the tenant.
func (r Resource[T]) WatchSuper(handle func(*Session, Change[T])) Watch {
	return Watch{resource: r.untyped(), below: true, handle: typed(handle)}
}

// EnqueueSelf is a handler that enqueues the key with the object's own name.
func (r Resource[T]) EnqueueSelf(t *Session, c Change[T]) {
	t.Enqueue(r.Key(c.Last.GetNamespace(), c.Last.GetName()))
}

// EnqueueAll enqueues the key of each of the tenant's objects in a namespace, or with "" in all.
func (r Resource[T]) EnqueueAll(t *Session, namespace string) {
	rows := r.In(t.Tenant).s.table.matching(NamespaceIndex, namespace)
	if namespace == "" {
		rows = r.In(t.Tenant).s.table.all()
	}
	for _, row := range rows {
		t.Enqueue(r.Key(row.name.Namespace, row.name.Name))
	}
}

// EnqueueOriginal is a handler that enqueues the key of the tenant's object of which this one is a copy.
func (r Resource[T]) EnqueueOriginal(t *Session, c Change[T]) {
	if namespace, name, ok := t.Original(c.Last); ok {
		t.Enqueue(r.Key(namespace, name))
	}
}

// EnqueueIfNamed returns a handler that enqueues key when an object with that name changes.
func EnqueueIfNamed[T client.Object](name string, key Key) func(*Session, Change[T]) {
	return func(t *Session, c Change[T]) {
		if c.Last.GetName() == name {
			t.Enqueue(key)
		}
	}
}

func typed[T client.Object](handle func(*Session, Change[T])) handler {
	if handle == nil {
		return nil
	}
	return func(t *Session, old, now client.Object) {
		c := Change[T]{Last: either(old, now).(T), Added: old == nil, Gone: now == nil}
		c.Old, _ = old.(T)
		c.Now, _ = now.(T)
		handle(t, c)
	}
}
