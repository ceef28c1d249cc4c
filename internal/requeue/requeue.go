// Package requeue decides when the manager's controllers reconcile an object again.
package requeue

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
)

const (
	staleDelay = 200 * time.Millisecond
	minBackoff = 50 * time.Millisecond
	// maxBackoff is short because no event tells when a quota is raised or someone else's object is deleted.
	maxBackoff = 30 * time.Second
)

// IsStale reports whether an error only means that a write was based on an outdated read.
func IsStale(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// After returns the result of a reconcile that is to be repeated after a delay, or with a delay of zero only on an event.
// A stale read is retried at once and is not logged as an error.
func After(delay time.Duration, err error) (ctrl.Result, error) {
	switch {
	case IsStale(err):
		return ctrl.Result{RequeueAfter: staleDelay}, nil
	case err != nil:
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: delay}, nil
}

// ControllerOptions returns the options of a controller that has the given number of workers and retries errors often.
func ControllerOptions(workers int) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](minBackoff, maxBackoff),
	}
}
