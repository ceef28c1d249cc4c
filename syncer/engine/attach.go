package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// attachPatience is how long Attach holds a worker. The caches go on filling afterwards.
const attachPatience = 2 * time.Second

// Attach adds a kind to a running session, for a resource that may not be served when the session starts. The kind hears
// and reconciles nothing until its caches are full, and Attach returns ErrWait until then. A second call does nothing.
// Call it from a reconcile, always of the same key.
func (t *Session) Attach(ctx context.Context, kind Controller) error {
	if _, ok := t.kind(kind.Name); ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, attachPatience)
	defer cancel()
	err := t.attach(ctx, kind)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w until all its objects have been read", ErrWait)
	}
	return err
}

func (t *Session) attach(ctx context.Context, kind Controller) error {
	stores, err := t.awaitCaches(ctx, kind.Watches)
	if err != nil {
		return err
	}
	t.kindsMu.Lock()
	t.kinds[kind.Name] = kind
	t.kindsMu.Unlock()
	t.subscribe(kind.Watches, stores)
	return nil
}

// Release ends the Holds of the kind with that name.
func (t *Session) Release(name string) {
	t.kindsMu.Lock()
	defer t.kindsMu.Unlock()
	delete(t.holds, name)
}

func (t *Session) held(name string) bool {
	t.kindsMu.RLock()
	defer t.kindsMu.RUnlock()
	for _, names := range t.holds {
		if slices.Contains(names, name) {
			return true
		}
	}
	return false
}

func (t *Session) kind(name string) (Controller, bool) {
	t.kindsMu.RLock()
	defer t.kindsMu.RUnlock()
	kind, ok := t.kinds[name]
	return kind, ok
}
