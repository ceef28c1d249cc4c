// Package memo caches the results of cloud API calls.
package memo

import (
	"context"
	"sync"
)

// Map caches the values that were fetched without error. Callers that want the same key share one fetch, which blocks
// no other key.
type Map[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*fetched[V]
}

type fetched[V any] struct {
	done  chan struct{}
	value V
	err   error
}

// Get returns the key's value. The fetch must bound its own time.
func (m *Map[K, V]) Get(ctx context.Context, key K, fetch func(context.Context, K) (V, error)) (V, error) {
	m.mu.Lock()
	entry := m.entries[key]
	if entry == nil {
		entry = &fetched[V]{done: make(chan struct{})}
		if m.entries == nil {
			m.entries = map[K]*fetched[V]{}
		}
		m.entries[key] = entry
		go func() {
			defer close(entry.done)
			// The first caller may leave while others wait.
			if entry.value, entry.err = fetch(context.WithoutCancel(ctx), key); entry.err != nil {
				m.Forget(key)
			}
		}()
	}
	m.mu.Unlock()
	select {
	case <-entry.done:
		return entry.value, entry.err
	case <-ctx.Done():
		var none V
		return none, ctx.Err()
	}
}

// Forget drops a key, so that the next Get fetches it again.
func (m *Map[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}
