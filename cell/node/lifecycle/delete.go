package lifecycle

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/savedlog"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// deleteCell deletes the Cell, after which the fleet terminates its VM. It fails if the Cell has changed since it was
// read, as when its VM has enrolled.
func (r *Reconciler) deleteCell(ctx context.Context, cell *infrav1.Cell) error {
	return r.Client.Delete(ctx, cell, client.Preconditions{UID: &cell.UID, ResourceVersion: &cell.ResourceVersion})
}

// reconcileFinishedPod deletes the Cell of a finished pod, once the log is saved and open log streams have ended.
func (r *Reconciler) reconcileFinishedPod(ctx context.Context, cell *infrav1.Cell, pod *corev1.Pod) (time.Duration, error) {
	if pod.DeletionTimestamp != nil || !enrolled(cell) {
		return 0, r.deleteCell(ctx, cell)
	}
	// The wait is timed here, because the cell controls the times in the pod's status.
	stored, _ := r.finished.LoadOrStore(cell.Name, &logSaving{began: r.Clock.Now()})
	progress, connection := stored.(*logSaving), r.Gateway.Connection(cell.Name)
	var err error
	if !progress.saved {
		err = errNotConnected
		if connection != nil {
			err = savedlog.Save(ctx, r.Client, pod, connection.Get)
		}
		progress.saved = err == nil
	}
	if r.Clock.Since(progress.began) < r.Timing.CellTimeout && (err != nil || connection != nil && connection.Busy()) {
		return r.Timing.Retry / 2, nil
	}
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot keep a finished pod's log")
		r.Events.Eventf(pod, nil, corev1.EventTypeWarning, reasonLogLost, action, "The pod's log could not be kept beyond its VM.")
	}
	return 0, r.deleteCell(ctx, cell)
}

var errNotConnected = errors.New("the cell is not connected")

type logSaving struct {
	began time.Time
	saved bool
}

// reconcileDelete removes a deleted Cell's finalizer once its VM is gone. The pod is nil if it no longer exists.
func (r *Reconciler) reconcileDelete(ctx context.Context, cell *infrav1.Cell, pod *corev1.Pod) (time.Duration, error) {
	if !controllerutil.ContainsFinalizer(cell, keys.CellFinalizer) {
		return 0, nil
	}
	if launch := cell.Status.Launch; launch != nil {
		if cell.Status.EndTime == nil && !r.Fleet.Class(cell.Spec.Class).Observation(launch.Token).Terminated() {
			// A pod that never ran, or has finished, need not wait for the VM to terminate.
			if pod != nil && pod.DeletionTimestamp != nil && (!enrolled(cell) || podspec.Finished(pod)) {
				if err := r.removePod(ctx, pod); err != nil {
					return 0, err
				}
			}
			return 0, r.setState(ctx, cell, infrav1.CellTerminating)
		}
		if !enrolled(cell) {
			r.bootBackoff.Next(cell.Name, r.Clock.Now())
		}
	}
	if pod != nil && enrolled(cell) {
		reason, message := reasonLost, "The pod's VM has ended."
		if cell.Status.ReclaimTime != nil {
			reason, message = reasonReclaimed, reclaimedMessage
		}
		if err := r.markFailed(ctx, pod, reason, message); err != nil {
			return 0, err
		}
	}
	if err := r.recordFinalCost(ctx, cell, pod); err != nil {
		return 0, err
	}
	r.Gateway.Forget(cell.Name)
	controllerutil.RemoveFinalizer(cell, keys.CellFinalizer)
	return 0, r.Client.Update(ctx, cell)
}
