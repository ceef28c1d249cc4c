package engine

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// refs is the dependency index: which of a tenant's objects refer to which. It is rebuilt from the caches before the
// session's first reconcile.
type refs struct {
	mu sync.RWMutex
	to map[Key][]Key
	by map[Key]sets.Set[Key]
}

// Refer records all that an object refers to, and enqueues whatever thereby gained its first or lost its last referrer.
// Call it from a handler, with nothing when the object is gone.
func (t *Session) Refer(from Key, to []Key) {
	for _, key := range t.refs.set(from, to) {
		t.Enqueue(key)
	}
}

// Wanted reports whether anything refers to the key.
func (t *Session) Wanted(key Key) bool {
	t.refs.mu.RLock()
	defer t.refs.mu.RUnlock()
	return len(t.refs.by[key]) > 0
}

// Referrers returns what refers to the key.
func (t *Session) Referrers(key Key) []Key {
	t.refs.mu.RLock()
	defer t.refs.mu.RUnlock()
	return t.refs.by[key].UnsortedList()
}

func (r *refs) set(from Key, to []Key) (flipped []Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.to[from]
	if slices.Equal(before, to) {
		return nil
	}
	if r.to == nil {
		r.to, r.by = map[Key][]Key{}, map[Key]sets.Set[Key]{}
	}
	for _, key := range to {
		if r.by[key] == nil {
			r.by[key] = sets.New[Key]()
			flipped = append(flipped, key)
		}
		r.by[key].Insert(from)
	}
	for key := range sets.New(before...).Delete(to...) {
		if r.by[key].Delete(from).Len() == 0 {
			delete(r.by, key)
			flipped = append(flipped, key)
		}
	}
	if r.to[from] = to; len(to) == 0 {
		delete(r.to, from)
	}
	return flipped
}

// IsReferenced is a Select for kinds that go down only while something refers to them.
func (r Resource[T]) IsReferenced(t *Session, obj T) bool {
	return t.Wanted(r.Key(obj.GetNamespace(), obj.GetName()))
}
