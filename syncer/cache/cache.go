package cache

import (
	"iter"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Every cache has these indexes: by namespace, and by the tenant's id in an object's label.
const (
	NamespaceIndex = "namespace"
	TenantIndex    = "tenant"
)

// pendingWriteTTL is how long the reply to a write stands in for the watch's event. That event never comes if the
// object is created and deleted while the watch is broken.
const pendingWriteTTL = 30 * time.Second

// Type describes the objects of a cache.
type Type struct {
	schema.GroupVersionResource
	Kind string
	// Custom is set for a custom resource, whose objects are unstructured.
	Custom bool
	// New returns an empty object.
	New func() client.Object
	// Indexes are those beyond NamespaceIndex and TenantIndex.
	Indexes map[string]func(client.Object) []string
}

// Options say which objects a cache keeps, and whom it tells of them. In each callback, old is nil for a new object and
// now is nil for a deleted one.
type Options struct {
	// Count gets exactly the changes to the cache's content, so that sums over them stay true.
	Count func(old, now client.Object)
	// Notify gets each change after Count. It is also called when a write's event has not come in time.
	Notify func(old, now client.Object)

	// The rest is optional.

	// LabelSelector is sent with each list and watch.
	LabelSelector string
	// KeepNamespace says which namespaces' objects are kept.
	KeepNamespace func(namespace string) bool
	// Keep says whether an object that the cache does not have yet is added.
	Keep func(client.Object) bool
	// Trim removes fields that no one reads. A trimmed object has no resource version, and a change to the removed fields
	// alone is not reported.
	Trim func(client.Object)
	// BeforeDelete gets a deleted object's last state while the cache still shows an object of that name. It must not read
	// the cache.
	BeforeDelete func(last client.Object)
	// Guard checks each list and watch.
	Guard Guard
	// Admit is asked before each create, update and patch. Cancel is called if the write then changes nothing.
	Admit func(old, now client.Object) (cancel func(), err error)
}

// Cache holds the objects of one resource of one API server. It shows a write before the watch reports it, so that a
// reconcile never repeats the previous one's work.
type Cache struct {
	typ     Type
	options Options
	client  *Client
	api     rest.Interface
	table   *table
	lag     lag
	// synced is closed when the first list is in, and stopped when the last change has been reported.
	synced, stopped chan struct{}
	// releaseCheckedAt is when the server was last seen to be of a Kubernetes release that this program knows.
	releaseCheckedAt atomic.Pointer[time.Time]

	mu sync.Mutex
	// watched is the newest resource version that the watch has reported.
	watched uint64
	// pending holds the replies to writes that the watch has yet to report.
	pending map[toolscache.ObjectName]*pendingWrite
	// marks has, for each object, the version at which a Store last found or left it as it should be.
	marks map[toolscache.ObjectName]string
}

type pendingWrite struct {
	object client.Object
	expiry clock.Timer
}

func newCache(c *Client, t Type, o Options) *Cache {
	if o.BeforeDelete == nil {
		o.BeforeDelete = func(client.Object) {}
	}
	return &Cache{
		typ: t, options: o, client: c, api: c.restClient(t), table: newTable(t), lag: lag{clock: c.clock},
		synced: make(chan struct{}), stopped: make(chan struct{}),
		pending: map[toolscache.ObjectName]*pendingWrite{}, marks: map[toolscache.ObjectName]string{},
	}
}

func (c *Cache) String() string {
	if c.client.super {
		return c.typ.GroupResource().String() + " in the super cluster"
	}
	return c.typ.GroupResource().String() + " in the tenant"
}

// Synced returns a channel that is closed when the first list is in.
func (c *Cache) Synced() <-chan struct{} { return c.synced }

// HasSynced reports whether the first list is in.
func (c *Cache) HasSynced() bool {
	select {
	case <-c.synced:
		return true
	default:
		return false
	}
}

// Stopped returns a channel that is closed when the cache's context has ended and its last change has been reported.
func (c *Cache) Stopped() <-chan struct{} { return c.stopped }

// Lag returns how long the cache has now gone without a watch or a new list.
func (c *Cache) Lag() time.Duration { return c.lag.duration() }

// Interrupted reports whether a watch has ended since the first list, or has failed to start.
func (c *Cache) Interrupted() bool { return c.lag.interrupted.Load() }

// Get returns an object, as the last write left it if the watch is behind.
func (c *Cache) Get(namespace, name string) (client.Object, bool) {
	key := toolscache.NewObjectName(namespace, name)
	c.mu.Lock()
	w := c.pending[key]
	c.mu.Unlock()
	if w != nil {
		return w.object, true
	}
	obj := c.table.unpack(c.table.row(key))
	return obj, obj != nil
}

// All yields every object, and decodes one at a time. Those that changed last come first.
func (c *Cache) All() iter.Seq[client.Object] { return c.table.newestFirst(c.table.all()) }

// Matching is All for the objects for which an index gave the value.
func (c *Cache) Matching(index, value string) iter.Seq[client.Object] {
	return c.table.newestFirst(c.table.matching(index, value))
}

// Clear empties a cache that has stopped. It calls Count for each object, and not Notify.
func (c *Cache) Clear() {
	for _, r := range c.table.all() {
		c.options.Count(c.table.set(r.name, nil))
	}
}

// observe reports a change that the feed has made to the table.
func (c *Cache) observe(old, now client.Object) {
	obj := Last(old, now)
	name := toolscache.MetaObjectToName(obj)
	c.mu.Lock()
	c.watched = max(c.watched, Version(obj))
	if w := c.pending[name]; w != nil && (Version(obj) >= Version(w.object) || now == nil && obj.GetUID() == w.object.GetUID()) {
		w.expiry.Stop()
		delete(c.pending, name)
	}
	if now == nil {
		delete(c.marks, name)
	}
	c.mu.Unlock()
	c.options.Count(old, now)
	// After a broken watch, the new list reports a replaced object as a changed one.
	if old != nil && now != nil && old.GetUID() != now.GetUID() {
		c.options.BeforeDelete(old)
		c.options.Notify(old, nil)
		old = nil
	}
	c.options.Notify(old, now)
}

// remember shows the reply to a write until the watch has caught up with it.
func (c *Cache) remember(obj client.Object) {
	obj.SetManagedFields(nil)
	name := toolscache.MetaObjectToName(obj)
	c.mu.Lock()
	defer c.mu.Unlock()
	if Version(obj) <= c.watched {
		return
	}
	w := &pendingWrite{object: obj}
	c.pending[name] = w
	w.expiry = c.client.clock.AfterFunc(pendingWriteTTL, func() { c.expire(name, w) })
}

func (c *Cache) expire(name toolscache.ObjectName, w *pendingWrite) {
	c.mu.Lock()
	unreported := c.pending[name] == w
	if unreported {
		if c.table.row(name) == nil {
			c.options.BeforeDelete(w.object)
		}
		delete(c.pending, name)
	}
	c.mu.Unlock()
	if unreported {
		current, _ := c.Get(name.Namespace, name.Name)
		c.options.Notify(w.object, current)
	}
}

func (c *Cache) mark(obj client.Object) (string, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	mark, ok := c.marks[toolscache.MetaObjectToName(obj)]
	return mark, ok
}

func (c *Cache) setMark(obj client.Object, mark string) {
	name := toolscache.MetaObjectToName(obj)
	if r := c.table.row(name); r != nil {
		name = r.name // It is equal, and takes no further memory.
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.marks[name] = mark
}

// request addresses a request to the cache's resource in a namespace, which is empty for a cluster-scoped resource.
func (c *Cache) request(r *rest.Request, namespace string) *rest.Request {
	return r.NamespaceIfScoped(namespace, namespace != "").Resource(c.typ.Resource)
}

// Version returns an object's resource version as a number, or zero if it has none.
func Version(obj client.Object) uint64 {
	v, _ := strconv.ParseUint(obj.GetResourceVersion(), 10, 64)
	return v
}

// Last returns the last known state of a changed object: now, or old if the object is deleted.
func Last(old, now client.Object) client.Object {
	if now != nil {
		return now
	}
	return old
}
