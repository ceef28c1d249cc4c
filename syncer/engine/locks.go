package engine

import "sync"

// locks has a mutex for each key that is in use. A hashed set would deadlock when one reconcile syncs another.
type locks struct {
	mu   sync.Mutex
	held map[Key]*keyLock
}

type keyLock struct {
	sync.Mutex
	users int
}

func (l *locks) lock(key Key) (unlock func()) {
	l.mu.Lock()
	k := l.held[key]
	if k == nil {
		if k = (&keyLock{}); l.held == nil {
			l.held = map[Key]*keyLock{}
		}
		l.held[key] = k
	}
	k.users++
	l.mu.Unlock()

	k.Lock()
	return func() {
		k.Unlock()
		l.mu.Lock()
		defer l.mu.Unlock()
		if k.users--; k.users == 0 {
			delete(l.held, key)
		}
	}
}
