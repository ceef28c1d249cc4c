package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
)

const (
	// syncTimeout is how long one readiness check waits for the caches.
	syncTimeout = 500 * time.Millisecond
	// maxRefusals is how often in a row an informer is refused before it counts as stuck. An API server that has just
	// started refuses for a moment.
	maxRefusals = 4
	// refusalTTL is longer than an informer's longest pause between attempts.
	refusalTTL = 90 * time.Second
)

// cacheHealth knows whether a program's caches follow the super cluster.
type cacheHealth struct {
	mu       sync.Mutex
	refusals map[*toolscache.Reflector]refusal
}

// refusal is a series of failures during which an informer has made no progress.
type refusal struct {
	count   int
	version string
	last    time.Time
	err     error
}

func (r refusal) lasts(reflector *toolscache.Reflector) bool {
	return r.version == reflector.LastSyncResourceVersion() && time.Since(r.last) < refusalTTL
}

// watchFailed is a cache's DefaultWatchErrorHandler. An API server that is away or overloaded does not count: all
// replicas would be taken out of service at once, though they can serve from their caches.
func (h *cacheHealth) watchFailed(ctx context.Context, reflector *toolscache.Reflector, err error) {
	toolscache.DefaultWatchErrorHandler(ctx, reflector, err)
	if !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err) && !apierrors.IsNotFound(err) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	count := 1
	if before := h.refusals[reflector]; before.lasts(reflector) {
		count += before.count
	}
	h.refusals[reflector] = refusal{count: count, version: reflector.LastSyncResourceVersion(), last: time.Now(), err: err}
}

// checker passes when every informer has synced, and none is stuck since. A standby has only those informers that the
// program asked for before its manager started.
func (h *cacheHealth) checker(informers cache.Informers) healthz.Checker {
	return func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), syncTimeout)
		defer cancel()
		if !informers.WaitForCacheSync(ctx) {
			return errors.New("the caches have not synced")
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		for reflector, refused := range h.refusals {
			if refused.count >= maxRefusals && refused.lasts(reflector) {
				return fmt.Errorf("the cache of %s is out of date: %w", reflector.TypeDescription(), refused.err)
			}
		}
		return nil
	}
}
