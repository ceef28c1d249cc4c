package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
)

// reconcileWarmCell reconciles a pool's Cell. It passes a nil pod to the steps that it shares with reconcilePodCell.
func (r *Reconciler) reconcileWarmCell(ctx context.Context, cell *infrav1.Cell) (time.Duration, error) {
	if cell.DeletionTimestamp != nil {
		return r.reconcileDelete(ctx, cell, nil)
	}
	class, err := r.class(ctx, cell.Spec.Class)
	switch pool := cell.Labels[keys.CellPool]; {
	case err != nil:
		return 0, err
	case cell.Status.ClaimedBy != "":
		return r.handOver(ctx, cell)
	case class == nil, cell.Status.ReclaimTime != nil:
		return 0, r.deleteCell(ctx, cell)
	case cell.Status.Launch == nil && r.bootBackoff.IsInBackOffSinceUpdate(pool, r.Clock.Now()):
		return max(r.Timing.Retry, r.bootBackoff.Get(pool)/4), nil
	}
	return r.reconcileVM(ctx, class, cell, nil)
}

// monitorWarmVM replaces an enrolled warm VM that does not become ready or stays disconnected.
func (r *Reconciler) monitorWarmVM(ctx context.Context, class *infrav1.CellClass, cell *infrav1.Cell) (time.Duration, error) {
	if cell.Status.State != infrav1.CellWarm {
		if left := r.bootTimeLeft(class, cell); left > 0 {
			return left, nil
		}
		return 0, r.giveUp(ctx, cell, nil, reasonBootTimeout, fmt.Sprintf("The VM was not warm within %d seconds: %s",
			class.Spec.BootTimeoutSeconds, cmp.Or(cell.Status.Message, "it gave no reason")))
	}
	switch disconnected := r.Gateway.DisconnectedFor(cell.Name); {
	case disconnected == 0:
		return r.updateCost(ctx, cell)
	case disconnected < r.Timing.CellTimeout:
		return r.Timing.CellTimeout - disconnected, nil
	}
	return 0, r.giveUp(ctx, cell, nil, reasonUnreachable, "The VM has lost its connection to the cell node.")
}

// reportBlocked says what a Cell waits for, on its pod or, if it is warm, in its own status.
func (r *Reconciler) reportBlocked(ctx context.Context, cell *infrav1.Cell, pod *corev1.Pod, reason, message string) error {
	if pod != nil {
		return r.markWaiting(ctx, pod, reason, message)
	}
	if message = text.Clip(message, maxMessage); message == cell.Status.Message {
		return nil
	}
	cell.Status.Message = message
	return r.Client.Status().Update(ctx, cell)
}

// warn emits an event on the pod. For a warm Cell it uses the class, which outlasts the Cell.
func (r *Reconciler) warn(ctx context.Context, cell *infrav1.Cell, pod *corev1.Pod, reason, message string) {
	if pod != nil {
		r.Events.Eventf(pod, nil, corev1.EventTypeWarning, reason, action, "%s", message)
	} else if class, _ := r.class(ctx, cell.Spec.Class); class != nil {
		r.Events.Eventf(class, nil, corev1.EventTypeWarning, reason, action, "A warm %s: %s", cell.Spec.Warm.Type, text.Clip(message, 900))
	}
}
