package engine

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
)

// keyErrors holds an error for each of some keys, for the tenant's Status.
type keyErrors struct {
	mu     sync.Mutex
	errors map[Key]error
}

// set adds a key with its error, or with nil removes it. It reports whether the key has come or gone.
func (k *keyErrors) set(key Key, err error) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	_, had := k.errors[key]
	if err == nil {
		delete(k.errors, key)
		return had
	}
	if k.errors == nil {
		k.errors = map[Key]error{}
	}
	k.errors[key] = err
	return !had
}

// update replaces the error of a key that has been added, and keeps the key if err is nil. It reports whether the
// message has changed.
func (k *keyErrors) update(key Key, err error) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	before, ok := k.errors[key]
	if !ok || fmt.Sprint(before) == fmt.Sprint(err) {
		return false
	}
	k.errors[key] = err
	return true
}

func (k *keyErrors) has(key Key) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	_, ok := k.errors[key]
	return ok
}

// failed yields the keys that have an error, in order.
func (k *keyErrors) failed() iter.Seq2[Key, error] {
	k.mu.Lock()
	defer k.mu.Unlock()
	all := maps.Clone(k.errors)
	return func(yield func(Key, error) bool) {
		for _, key := range slices.SortedFunc(maps.Keys(all), Key.compare) {
			if all[key] != nil && !yield(key, all[key]) {
				return
			}
		}
	}
}
