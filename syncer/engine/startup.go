package engine

import (
	"fmt"
	"sync/atomic"
)

// phase is how far a session's start has come.
type phase int32

const (
	// In the first phase, zero, the caches are being listed.
	_ phase = iota
	// replaying is the phase in which the caches have synced, and the handlers are shown what exists.
	replaying
	synced
)

// startup is the progress of a session's start.
type startup struct {
	phase atomic.Int32
	// awaited says what was last waited for. A cache that cannot be listed keeps the session from ever syncing.
	awaited atomic.Pointer[string]
}

func (s *startup) advance(to phase) { s.phase.Store(int32(to)) }

func (s *startup) reached(p phase) bool { return phase(s.phase.Load()) >= p }

func (s *startup) waitFor(what string) { s.awaited.Store(&what) }

// err wraps ErrStarting until the session has synced.
func (s *startup) err() error {
	if s.reached(synced) {
		return nil
	}
	if what := s.awaited.Load(); what != nil {
		return fmt.Errorf("%w: %s", ErrStarting, *what)
	}
	return ErrStarting
}
