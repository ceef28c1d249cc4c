package engine

import (
	"maps"
	"slices"
	"sync"
)

// registry holds values by a tenant's id, for concurrent use.
type registry[V comparable] struct {
	mu   sync.RWMutex
	byID map[string]V
}

func (r *registry[V]) get(id string) V {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byID[id]
}

func (r *registry[V]) all() []V {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Values(r.byID))
}

func (r *registry[V]) add(id string, value V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byID == nil {
		r.byID = map[string]V{}
	}
	r.byID[id] = value
}

// remove removes a value, and reports whether it was there. It leaves one that has replaced it.
func (r *registry[V]) remove(id string, value V) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byID[id] != value {
		return false
	}
	delete(r.byID, id)
	return true
}
