package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// withCell moves on a cell that is not being deleted. The pod is nil if it is gone.
func (r *Reconciler) withCell(ctx context.Context, cell *infrav1.Cell, pod *corev1.Pod) (time.Duration, error) {
	class, err := r.class(ctx, cell.Spec.Class)
	switch {
	case err != nil:
		return 0, err
	case class == nil, pod == nil, pod.DeletionTimestamp != nil && !enrolled(cell):
		return 0, r.end(ctx, cell)
	case podspec.Finished(pod):
		return r.retire(ctx, cell, pod)
	}
	if pod, err = r.outlastNode(ctx, pod); err != nil {
		return 0, err
	}
	return r.follow(ctx, class, cell, pod)
}

// follow takes a cell from its launch to its VM's end. The pod is nil for a warm one.
func (r *Reconciler) follow(ctx context.Context, class *infrav1.CellClass, cell *infrav1.Cell, pod *corev1.Pod) (time.Duration, error) {
	if cell.Status.Launch == nil {
		return r.launch(ctx, class, cell, pod)
	}

	seen := r.Fleet.Class(class.Name).Sighting(cell.Status.Launch.Token)
	switch known := cell.Status.Instance; {
	case known == nil && seen.Instance != nil:
		return 0, r.adopt(ctx, cell, pod, *seen.Instance)
	case known == nil && seen.Absent:
		return 0, r.abandon(ctx, cell)
	case known == nil && r.bootTimeLeft(class, cell) <= 0:
		// Each call puts off the moment when listings can say that there is no VM, and some will never be answered.
		return 0, nil
	case known == nil:
		return r.launch(ctx, class, cell, pod)
	case seen.Instance != nil && seen.Instance.State != cloud.Alive:
		return 0, r.giveUp(ctx, cell, pod, reasonLost, "The VM has ended: "+cmp.Or(seen.Instance.Reason, "the cloud gives no reason")+".")
	case seen.Absent && r.Gateway.Silence(cell.Name) > 0:
		return 0, r.giveUp(ctx, cell, pod, reasonLost, "The cloud no longer lists the VM.")
	case seen.Instance != nil && seen.Instance.CellInstance != *known:
		cell.Status.Instance = new(seen.Instance.CellInstance)
		return 0, r.Client.Status().Update(ctx, cell)
	case !enrolled(cell):
		return r.boot(ctx, class, cell, pod)
	case pod == nil:
		return r.standBy(ctx, class, cell)
	}
	return r.run(ctx, class, cell, pod)
}

// enrolled reports whether the cell may have run its pod.
func enrolled(cell *infrav1.Cell) bool { return cell.Status.AgentKey != "" }

// bootTimeLeft does not count the time during which there was no node to call.
func (r *Reconciler) bootTimeLeft(class *infrav1.CellClass, cell *infrav1.Cell) time.Duration {
	return time.Duration(class.Spec.BootTimeoutSeconds)*time.Second - min(time.Since(cell.Status.Launch.Time.Time), time.Since(r.started))
}

func (r *Reconciler) boot(ctx context.Context, class *infrav1.CellClass, cell *infrav1.Cell, pod *corev1.Pod) (time.Duration, error) {
	if left := r.bootTimeLeft(class, cell); left > 0 && pod == nil {
		return left, nil
	} else if left > 0 {
		return left, r.hold(ctx, pod, reasonBooting, launched(cell.Status.Launch))
	}
	what := "The VM did not reach the cell node"
	if cell.Tunnelled() {
		what = fmt.Sprint("The VM did not answer the cell node at port ", link.TunnelPort)
	}
	return 0, r.giveUp(ctx, cell, pod, reasonBootTimeout, fmt.Sprintf("%s within %d seconds.", what, class.Spec.BootTimeoutSeconds))
}

// giveUp ends a cell whose VM is of no use. A pod that it never saw gets another, after a pause.
func (r *Reconciler) giveUp(ctx context.Context, cell *infrav1.Cell, pod *corev1.Pod, reason, message string) error {
	if err := r.end(ctx, cell); err != nil {
		return err
	}
	if pod == nil && cell.Status.State != infrav1.CellWarm {
		r.boots.Next(cell.Labels[keys.CellPool], time.Now())
	}
	if pod == nil || enrolled(cell) {
		r.warn(ctx, cell, pod, reason, message)
		return nil
	}
	return r.hold(ctx, pod, reason, message)
}

func (r *Reconciler) run(ctx context.Context, class *infrav1.CellClass, cell *infrav1.Cell, pod *corev1.Pod) (time.Duration, error) {
	if warm := cell.Status.WarmCell; warm != "" {
		// The VM calls again, and the cache now says whose it is.
		r.Gateway.Forget(warm)
	}
	if by := cell.Status.ReclaimTime; by != nil && (pod.DeletionTimestamp == nil || by.Before(pod.DeletionTimestamp) && *pod.DeletionGracePeriodSeconds > 1) {
		return 0, r.evict(ctx, pod, by.Time)
	}
	next, err := r.noteCost(ctx, cell)
	if err != nil {
		return 0, err
	}
	waits := []time.Duration{next}
	if pod.Status.StartTime == nil {
		left := r.bootTimeLeft(class, cell)
		if left <= 0 {
			return 0, r.giveUp(ctx, cell, pod, reasonBootTimeout, fmt.Sprintf("The VM did not start the pod within %d seconds.", class.Spec.BootTimeoutSeconds))
		}
		waits = append(waits, left)
	}
	if pod.DeletionTimestamp != nil {
		// The kubelet stops the containers and says so. One that does not is stopped with its VM.
		left := time.Until(pod.DeletionTimestamp.Add(r.Timing.Patience))
		if left <= 0 {
			return 0, r.end(ctx, cell)
		}
		waits = append(waits, left)
	}

	switch silence := r.Gateway.Silence(cell.Name); {
	case silence == 0:
		return slices.Min(waits), r.setState(ctx, cell, infrav1.CellRunning)
	case silence < r.Timing.Patience:
		return slices.Min(append(waits, r.Timing.Patience-silence)), nil
	}
	if err := r.unready(ctx, pod); err != nil {
		return 0, err
	}
	return slices.Min(waits), r.setState(ctx, cell, infrav1.CellUnreachable)
}

func (r *Reconciler) setState(ctx context.Context, cell *infrav1.Cell, state infrav1.CellState) error {
	if cell.Status.State == state {
		return nil
	}
	cell.Status.State = state
	return r.Client.Status().Update(ctx, cell)
}
