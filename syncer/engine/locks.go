package engine

import (
	"sync"
)

// keyLocks has a mutex for each key that is in use. A fixed set of hashed mutexes would deadlock when one reconcile syncs
// another key.
type keyLocks struct {
	mu    sync.Mutex
	inUse map[Key]*keyLock
}

type keyLock struct {
	sync.Mutex
	users int
}

func (l *keyLocks) lock(key Key) (unlock func()) {
	l.mu.Lock()
	if l.inUse == nil {
		l.inUse = map[Key]*keyLock{}
	}
	k := l.inUse[key]
	if k == nil {
		k = &keyLock{}
		l.inUse[key] = k
	}
	k.users++
	l.mu.Unlock()

	k.Lock()
	return func() {
		k.Unlock()
		l.mu.Lock()
		defer l.mu.Unlock()
		k.users--
		if k.users == 0 {
			delete(l.inUse, key)
		}
	}
}
