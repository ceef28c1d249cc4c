package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Errors that [Status.Health] wraps.
var (
	// ErrStarting says that the tenant's objects have yet to be read and reconciled once.
	ErrStarting = errors.New("reading the tenant's objects")
	// ErrUnreachable says that the tenant's API server does not answer.
	ErrUnreachable = errors.New("the API server does not answer")
	// ErrUnreadable says that the tenant's API server answers, but not with a list of what was asked for.
	ErrUnreadable = errors.New("cannot list")
)

// health is the state of the connection to a tenant's API server.
type health struct {
	changed func()

	mu sync.Mutex
	// fatal is why the tenant's work has stopped for good, and probe why the last probe failed.
	fatal, probe error
	// lists has the error of each resource that cannot be listed.
	lists map[string]error
}

// err returns the most serious fault, or nil.
func (h *health) err() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := cmp.Or(h.fatal, h.probe); err != nil {
		return err
	}
	if len(h.lists) > 0 {
		return h.lists[slices.Min(slices.Collect(maps.Keys(h.lists)))]
	}
	return nil
}

func (h *health) probeFailed() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.probe != nil
}

// setFatal keeps the first reason that it is given.
func (h *health) setFatal(why error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fatal = cmp.Or(h.fatal, why)
}

func (h *health) setProbeResult(err error) {
	h.mu.Lock()
	// The words of a network error change with every try, so all such errors count as one.
	same := errors.Is(err, h.probe) || errors.Is(err, ErrUnreachable) && errors.Is(h.probe, ErrUnreachable)
	h.probe = err
	h.mu.Unlock()
	if !same {
		h.changed()
	}
}

// setListResult keeps a resource's first error until a list succeeds.
func (h *health) setListResult(of schema.GroupResource, err error) {
	name := of.String()
	h.mu.Lock()
	_, failedBefore := h.lists[name]
	if err == nil {
		delete(h.lists, name)
	} else if !failedBefore {
		if h.lists == nil {
			h.lists = map[string]error{}
		}
		h.lists[name] = fmt.Errorf("%w %s: %w", ErrUnreadable, name, err)
	}
	h.mu.Unlock()
	if failedBefore != (err != nil) {
		h.changed()
	}
}
