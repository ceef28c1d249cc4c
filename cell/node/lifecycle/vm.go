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

// reconcilePodCell reconciles a pod's Cell that is not being deleted. The pod is nil if it no longer exists.
func (r *Reconciler) reconcilePodCell(ctx context.Context, cell *infrav1.Cell, pod *corev1.Pod) (time.Duration, error) {
	class, err := r.class(ctx, cell.Spec.Class)
	switch {
	case err != nil:
		return 0, err
	case class == nil, pod == nil, pod.DeletionTimestamp != nil && !enrolled(cell):
		return 0, r.deleteCell(ctx, cell)
	case podspec.Finished(pod):
		return r.reconcileFinishedPod(ctx, cell, pod)
	}
	if pod, err = r.tolerateNodeDown(ctx, pod); err != nil {
		return 0, err
	}
	return r.reconcileVM(ctx, class, cell, pod)
}

// reconcileVM takes the next step between a Cell's launch and the end of its VM. The pod is nil for a warm Cell.
func (r *Reconciler) reconcileVM(ctx context.Context, class *infrav1.CellClass, cell *infrav1.Cell, pod *corev1.Pod) (time.Duration, error) {
	if cell.Status.Launch == nil {
		return r.launch(ctx, class, cell, pod)
	}

	observed := r.Fleet.Class(class.Name).Observation(cell.Status.Launch.Token)
	switch known := cell.Status.Instance; {
	case known == nil && observed.Instance != nil:
		return 0, r.recordInstance(ctx, cell, pod, *observed.Instance)
	case known == nil && observed.Absent:
		return 0, r.abandonLaunch(ctx, cell)
	case known == nil && r.bootTimeLeft(class, cell) <= 0:
		// Stop retrying the launch. Each call restarts the time after which listings prove that there is no VM, and
		// some calls never get an answer.
		return 0, nil
	case known == nil:
		return r.launch(ctx, class, cell, pod)
	case observed.Instance != nil && observed.Instance.State != cloud.Alive:
		return 0, r.giveUp(ctx, cell, pod, reasonLost, "The VM has ended: "+cmp.Or(observed.Instance.Reason, "the cloud gives no reason")+".")
	case observed.Absent && r.Gateway.DisconnectedFor(cell.Name) > 0:
		return 0, r.giveUp(ctx, cell, pod, reasonLost, "The cloud no longer lists the VM.")
	case observed.Instance != nil && observed.Instance.CellInstance != *known:
		cell.Status.Instance = new(observed.Instance.CellInstance)
		return 0, r.Client.Status().Update(ctx, cell)
	case !enrolled(cell):
		return r.waitForBoot(ctx, class, cell, pod)
	case pod == nil:
		return r.monitorWarmVM(ctx, class, cell)
	}
	return r.monitorPod(ctx, class, cell, pod)
}

// enrolled reports whether the VM's key is stored. From then on the VM may have run the pod.
func enrolled(cell *infrav1.Cell) bool { return cell.Status.AgentKey != "" }

// bootTimeLeft returns what is left of the boot timeout. Time before this replica became the leader does not count.
func (r *Reconciler) bootTimeLeft(class *infrav1.CellClass, cell *infrav1.Cell) time.Duration {
	return time.Duration(class.Spec.BootTimeoutSeconds)*time.Second - min(r.Clock.Since(cell.Status.Launch.Time.Time), r.Clock.Since(r.started))
}

func (r *Reconciler) waitForBoot(ctx context.Context, class *infrav1.CellClass, cell *infrav1.Cell, pod *corev1.Pod) (time.Duration, error) {
	if left := r.bootTimeLeft(class, cell); left > 0 && pod == nil {
		return left, nil
	} else if left > 0 {
		return left, r.markWaiting(ctx, pod, reasonBooting, launchedMessage(cell.Status.Launch))
	}
	what := "The VM did not reach the cell node"
	if cell.Tunnelled() {
		what = fmt.Sprint("The VM did not answer the cell node at port ", link.TunnelPort)
	}
	return 0, r.giveUp(ctx, cell, pod, reasonBootTimeout, fmt.Sprintf("%s within %d seconds.", what, class.Spec.BootTimeoutSeconds))
}

// giveUp deletes a Cell whose VM is unusable. If the VM never enrolled, the pod gets a new one after a backoff.
func (r *Reconciler) giveUp(ctx context.Context, cell *infrav1.Cell, pod *corev1.Pod, reason, message string) error {
	if err := r.deleteCell(ctx, cell); err != nil {
		return err
	}
	if pod == nil && cell.Status.State != infrav1.CellWarm {
		r.bootBackoff.Next(cell.Labels[keys.CellPool], r.Clock.Now())
	}
	if pod == nil || enrolled(cell) {
		r.warn(ctx, cell, pod, reason, message)
		return nil
	}
	return r.markWaiting(ctx, pod, reason, message)
}

func (r *Reconciler) monitorPod(ctx context.Context, class *infrav1.CellClass, cell *infrav1.Cell, pod *corev1.Pod) (time.Duration, error) {
	if warm := cell.Status.WarmCell; warm != "" {
		// Drop the warm Cell's connection. The agent reconnects, and is then matched to this Cell.
		r.Gateway.Forget(warm)
	}
	if by := cell.Status.ReclaimTime; by != nil && (pod.DeletionTimestamp == nil || by.Before(pod.DeletionTimestamp) && *pod.DeletionGracePeriodSeconds > 1) {
		return 0, r.evict(ctx, pod, by.Time)
	}
	next, err := r.updateCost(ctx, cell)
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
		// The kubelet stops the containers and completes the deletion. If it is late, terminating the VM stops them.
		left := pod.DeletionTimestamp.Add(r.Timing.CellTimeout).Sub(r.Clock.Now())
		if left <= 0 {
			return 0, r.deleteCell(ctx, cell)
		}
		waits = append(waits, left)
	}

	switch disconnected := r.Gateway.DisconnectedFor(cell.Name); {
	case disconnected == 0:
		return slices.Min(waits), r.setState(ctx, cell, infrav1.CellRunning)
	case disconnected < r.Timing.CellTimeout:
		return slices.Min(append(waits, r.Timing.CellTimeout-disconnected)), nil
	}
	if err := r.markNotReady(ctx, pod); err != nil {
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
