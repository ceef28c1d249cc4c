package engine

import (
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// echoTimeout is how long one of our writes stands in for the watch's report of it. The report never comes when the
// object is made and deleted while the watch is broken.
const echoTimeout = 30 * time.Second

// store is a cache that also shows our own writes at once, so that a reconcile never repeats the last.
type store struct {
	resource
	api   rest.Interface
	super bool
	table *table
	// full is closed when the first list is in.
	full chan struct{}
	// stopped is closed when the last change has been reported.
	stopped chan struct{}
	lag     lag
	observer
	admit func(r resource, old, now client.Object) (cancel func(), err error)
	// notNewer is when the server was last seen to be of a release that this program knows.
	notNewer atomic.Pointer[time.Time]

	mu sync.Mutex
	// seen is the newest resource version that the watch has reported.
	seen uint64
	// ahead holds our writes that it has not.
	ahead map[cache.ObjectName]*write
	// settled marks the version at which an object was last found or left as it should be.
	settled map[cache.ObjectName]string
}

// observer hears of a store's changes.
type observer struct {
	// count hears only what the watch reports, so that its sums stay true. Notify also hears of a write that was lost.
	count, notify func(old, now client.Object)
	// concerns, if set, says which namespaces' objects are kept.
	concerns func(namespace string) bool
	// keeps, if set, says which objects are taken in.
	keeps func(client.Object) bool
}

type write struct {
	object client.Object
	expiry *time.Timer
}

func newStore(r resource, api rest.Interface, super bool, o observer) *store {
	return &store{
		resource: r, api: api, super: super, observer: o, table: newTable(r), full: make(chan struct{}), stopped: make(chan struct{}),
		ahead: map[cache.ObjectName]*write{}, settled: map[cache.ObjectName]string{},
	}
}

func (s *store) String() string {
	if s.super {
		return s.GroupResource().String() + " in the super cluster"
	}
	return s.GroupResource().String() + " in the tenant"
}

func (s *store) observe(old, now client.Object) {
	obj := either(old, now)
	name := cache.MetaObjectToName(obj)
	s.mu.Lock()
	s.seen = max(s.seen, version(obj))
	if w := s.ahead[name]; w != nil && (version(obj) >= version(w.object) || now == nil && obj.GetUID() == w.object.GetUID()) {
		w.expiry.Stop()
		delete(s.ahead, name)
	}
	if now == nil {
		delete(s.settled, name)
	}
	s.mu.Unlock()
	s.count(old, now)
	// A broken watch reports a replaced object as a changed one.
	if old != nil && now != nil && old.GetUID() != now.GetUID() {
		s.notify(old, nil)
		old = nil
	}
	s.notify(old, now)
}

// remember shows a server's reply until the watch has caught up with it.
func (s *store) remember(obj client.Object) {
	obj.SetManagedFields(nil)
	name := cache.MetaObjectToName(obj)
	s.mu.Lock()
	defer s.mu.Unlock()
	if version(obj) <= s.seen {
		return
	}
	w := &write{object: obj}
	s.ahead[name] = w
	w.expiry = time.AfterFunc(echoTimeout, func() {
		s.mu.Lock()
		lost := s.ahead[name] == w
		if lost {
			delete(s.ahead, name)
		}
		s.mu.Unlock()
		if lost {
			current, _ := s.get(name)
			s.notify(obj, current)
		}
	})
}

func (s *store) get(name cache.ObjectName) (client.Object, bool) {
	s.mu.Lock()
	w := s.ahead[name]
	s.mu.Unlock()
	if w != nil {
		return w.object, true
	}
	obj := s.table.unpack(s.table.row(name))
	return obj, obj != nil
}

func (s *store) mark(obj client.Object) (string, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	mark, ok := s.settled[cache.MetaObjectToName(obj)]
	return mark, ok
}

func (s *store) setMark(obj client.Object, mark string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settled[cache.MetaObjectToName(obj)] = mark
}

func version(obj client.Object) uint64 {
	v, _ := strconv.ParseUint(obj.GetResourceVersion(), 10, 64)
	return v
}
