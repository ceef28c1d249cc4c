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

// keepWarm moves on a pool's Cell. The steps that it shares with a pod's are given no pod.
func (r *Reconciler) keepWarm(ctx context.Context, cell *infrav1.Cell) (time.Duration, error) {
	if cell.DeletionTimestamp != nil {
		return r.finish(ctx, cell, nil)
	}
	class, err := r.class(ctx, cell.Spec.Class)
	switch pool := cell.Labels[keys.CellPool]; {
	case err != nil:
		return 0, err
	case cell.Status.ClaimedBy != "":
		return r.handOver(ctx, cell)
	case class == nil, cell.Status.ReclaimTime != nil:
		return 0, r.end(ctx, cell)
	case cell.Status.Launch == nil && r.boots.IsInBackOffSinceUpdate(pool, time.Now()):
		return max(r.Timing.Retry, r.boots.Get(pool)/4), nil
	}
	return r.follow(ctx, class, cell, nil)
}

// standBy watches a pool's VM that has enrolled.
func (r *Reconciler) standBy(ctx context.Context, class *infrav1.CellClass, cell *infrav1.Cell) (time.Duration, error) {
	if cell.Status.State != infrav1.CellWarm {
		if left := r.bootTimeLeft(class, cell); left > 0 {
			return left, nil
		}
		return 0, r.giveUp(ctx, cell, nil, reasonBootTimeout, fmt.Sprintf("The VM was not warm within %d seconds: %s",
			class.Spec.BootTimeoutSeconds, cmp.Or(cell.Status.Message, "it gave no reason")))
	}
	switch silence := r.Gateway.Silence(cell.Name); {
	case silence == 0:
		return r.noteCost(ctx, cell)
	case silence < r.Timing.Patience:
		return r.Timing.Patience - silence, nil
	}
	return 0, r.giveUp(ctx, cell, nil, reasonUnreachable, "The VM has lost its connection to the cell node.")
}

// explain says what a Cell waits for: on its pod, or with none on the Cell.
func (r *Reconciler) explain(ctx context.Context, cell *infrav1.Cell, pod *corev1.Pod, reason, message string) error {
	if pod != nil {
		return r.hold(ctx, pod, reason, message)
	}
	if message = text.Clip(message, maxMessage); message == cell.Status.Message {
		return nil
	}
	cell.Status.Message = message
	return r.Client.Status().Update(ctx, cell)
}

// warn makes an event on the pod, or with none on the class, which outlasts its warm Cells.
func (r *Reconciler) warn(ctx context.Context, cell *infrav1.Cell, pod *corev1.Pod, reason, message string) {
	if pod != nil {
		r.Events.Eventf(pod, nil, corev1.EventTypeWarning, reason, action, "%s", message)
	} else if class, _ := r.class(ctx, cell.Spec.Class); class != nil {
		r.Events.Eventf(class, nil, corev1.EventTypeWarning, reason, action, "A warm %s: %s", cell.Spec.Warm.Type, text.Clip(message, 900))
	}
}
