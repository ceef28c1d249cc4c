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

// end deletes the Cell, which has the fleet end its VM. It fails if the VM has enrolled since the Cell was read.
func (r *Reconciler) end(ctx context.Context, cell *infrav1.Cell) error {
	return r.Client.Delete(ctx, cell, client.Preconditions{UID: &cell.UID, ResourceVersion: &cell.ResourceVersion})
}

// retire ends the cell of a finished pod, once its log is safe and those who read it have come to its end.
func (r *Reconciler) retire(ctx context.Context, cell *infrav1.Cell, pod *corev1.Pod) (time.Duration, error) {
	if pod.DeletionTimestamp != nil || !enrolled(cell) {
		return 0, r.end(ctx, cell)
	}
	// The times in the pod's status are the cell's to choose.
	stored, _ := r.finished.LoadOrStore(cell.Name, &retirement{began: time.Now()})
	progress, session := stored.(*retirement), r.Gateway.Session(cell.Name)
	var err error
	if !progress.saved {
		if err = errNotConnected; session != nil {
			err = savedlog.Save(ctx, r.Client, pod, session.Get)
		}
		progress.saved = err == nil
	}
	if time.Since(progress.began) < r.Timing.Patience && (err != nil || session != nil && session.Busy()) {
		return r.Timing.Retry / 2, nil
	}
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot keep a finished pod's log")
		r.Events.Eventf(pod, nil, corev1.EventTypeWarning, reasonLogLost, action, "The pod's log could not be kept beyond its VM.")
	}
	return 0, r.end(ctx, cell)
}

var errNotConnected = errors.New("the cell is not connected")

type retirement struct {
	began time.Time
	saved bool
}

// finish lets a deleted Cell go once its VM has. The pod is nil if it is gone.
func (r *Reconciler) finish(ctx context.Context, cell *infrav1.Cell, pod *corev1.Pod) (time.Duration, error) {
	if !controllerutil.ContainsFinalizer(cell, keys.CellFinalizer) {
		return 0, nil
	}
	if launch := cell.Status.Launch; launch != nil {
		if cell.Status.EndTime == nil && !r.Fleet.Class(cell.Spec.Class).Sighting(launch.Token).Gone() {
			// A pod that no VM has seen need not wait for one.
			if pod != nil && pod.DeletionTimestamp != nil && (!enrolled(cell) || podspec.Finished(pod)) {
				if err := r.removePod(ctx, pod); err != nil {
					return 0, err
				}
			}
			return 0, r.setState(ctx, cell, infrav1.CellTerminating)
		}
		if !enrolled(cell) {
			r.boots.Next(cell.Name, time.Now())
		}
	}
	if pod != nil && enrolled(cell) {
		reason, message := reasonLost, "The pod's VM has ended."
		if cell.Status.ReclaimTime != nil {
			reason, message = reasonReclaimed, reclaimedMessage
		}
		if err := r.fail(ctx, pod, reason, message); err != nil {
			return 0, err
		}
	}
	if err := r.settle(ctx, cell, pod); err != nil {
		return 0, err
	}
	r.Gateway.Forget(cell.Name)
	controllerutil.RemoveFinalizer(cell, keys.CellFinalizer)
	return 0, r.Client.Update(ctx, cell)
}
