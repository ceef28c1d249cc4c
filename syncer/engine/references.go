package engine

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// References is a session's dependency index: which of the tenant's objects refer to which. The handlers rebuild it from
// the caches before the session's first reconcile.
type References struct {
	enqueue func(Key)

	mu sync.RWMutex
	// referents has what each key refers to, and referrers what refers to each key.
	referents map[Key][]Key
	referrers map[Key]sets.Set[Key]
}

// Set records all that an object refers to, and enqueues each key that thereby gains its first referrer or loses its
// last. Call it from a handler, and with nil when the object is gone.
func (r *References) Set(from Key, to []Key) {
	for _, key := range r.replace(from, to) {
		r.enqueue(key)
	}
}

// Has reports whether anything refers to a key.
func (r *References) Has(key Key) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.referrers[key]) > 0
}

// Referrers returns what refers to a key.
func (r *References) Referrers(key Key) []Key {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.referrers[key].UnsortedList()
}

// replace returns the keys for which the result of Has changes.
func (r *References) replace(from Key, to []Key) (changed []Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.referents[from]
	if slices.Equal(before, to) {
		return nil
	}
	if r.referents == nil {
		r.referents, r.referrers = map[Key][]Key{}, map[Key]sets.Set[Key]{}
	}
	for _, key := range to {
		if r.referrers[key] == nil {
			r.referrers[key] = sets.New[Key]()
			changed = append(changed, key)
		}
		r.referrers[key].Insert(from)
	}
	for key := range sets.New(before...).Delete(to...) {
		if r.referrers[key].Delete(from).Len() == 0 {
			delete(r.referrers, key)
			changed = append(changed, key)
		}
	}
	if len(to) == 0 {
		delete(r.referents, from)
	} else {
		r.referents[from] = to
	}
	return changed
}

// IsReferenced is a [ToSuper.Select] for objects that are copied only while something refers to them.
func (r Resource[T]) IsReferenced(s *Session, obj T) bool {
	return s.References.Has(r.Key(obj.GetNamespace(), obj.GetName()))
}
