package lifecycle

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
)

// The reasons in a pod's status and events.
const (
	reasonBooting      = "CellBooting"
	reasonWarm         = "CellWarm"
	reasonUnsupported  = "CellUnsupported"
	reasonNoClass      = "CellClassNotFound"
	reasonNoFit        = "CellNoTypeFits"
	reasonNoCapacity   = "CellNoCapacity"
	reasonOverBudget   = "CellOverBudget"
	reasonLaunchFailed = "CellLaunchFailed"
	reasonBootTimeout  = "CellBootTimeout"
	reasonUnreachable  = "CellUnreachable"
	reasonLost         = "CellLost"
	reasonReclaimed    = "CellReclaimed"
	reasonEnded        = "CellEnded"
	reasonLogLost      = "CellLogLost"
)

const (
	action           = "RunCell"
	reclaimedMessage = "The cloud takes back the pod's spot VM."
	// reclaimMargin leaves the kubelet time to report before a spot VM goes.
	reclaimMargin = 10 * time.Second
	// maxMessage is the length limit of an event's message.
	maxMessage = 1000
)

// writeStatus patches the pod's status, and reports whether it changed. It does not modify the given pod, which may
// belong to the cache.
func (r *Reconciler) writeStatus(ctx context.Context, pod *corev1.Pod, change func(*corev1.PodStatus)) (*corev1.Pod, bool, error) {
	changed := pod.DeepCopy()
	change(&changed.Status)
	if equality.Semantic.DeepEqual(changed.Status, pod.Status) {
		return pod, false, nil
	}
	err := r.Client.Status().Patch(ctx, changed, client.StrategicMergeFrom(pod, client.MergeFromWithOptimisticLock{}))
	return changed, err == nil, err
}

// markWaiting says why a pod has not started, in the fields that kubectl get shows and that the kubelet later
// overwrites.
func (r *Reconciler) markWaiting(ctx context.Context, pod *corev1.Pod, reason, message string) error {
	if pod.Status.StartTime != nil {
		return nil
	}
	message = text.Clip(message, maxMessage)
	waiting := corev1.ContainerStateWaiting{Reason: reason, Message: message}
	// While the VM boots normally, use the kubelet's own reasons, which tools expect.
	if reason == reasonBooting && len(pod.Spec.InitContainers) > 0 {
		waiting.Reason = "PodInitializing"
	} else if reason == reasonBooting {
		waiting.Reason = "ContainerCreating"
	}
	_, wrote, err := r.writeStatus(ctx, pod, func(status *corev1.PodStatus) {
		r.setCondition(status, corev1.PodReadyToStartContainers, corev1.ConditionFalse, reason, message)
		status.ContainerStatuses = nil
		for _, c := range pod.Spec.Containers {
			status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: corev1.ContainerState{Waiting: &waiting}})
		}
	})
	if wrote && reason != reasonBooting {
		r.Events.Eventf(pod, nil, corev1.EventTypeWarning, reason, action, "%s", message)
	}
	return err
}

// markNotReady takes a pod out of its Services. The kubelet undoes that when the cell reconnects.
func (r *Reconciler) markNotReady(ctx context.Context, pod *corev1.Pod) error {
	_, _, err := r.writeStatus(ctx, pod, func(status *corev1.PodStatus) {
		r.setCondition(status, corev1.PodReady, corev1.ConditionFalse, reasonUnreachable, "The pod's VM has lost its connection to the cell node.")
	})
	return err
}

// markFailed fails a pod that no kubelet will report on again.
func (r *Reconciler) markFailed(ctx context.Context, pod *corev1.Pod, reason, message string) error {
	if podspec.Finished(pod) {
		return nil
	}
	_, _, err := r.writeStatus(ctx, pod, func(status *corev1.PodStatus) {
		status.Phase, status.Reason, status.Message = corev1.PodFailed, reason, message
		r.setCondition(status, corev1.PodReady, corev1.ConditionFalse, reason, "")
		r.setCondition(status, corev1.ContainersReady, corev1.ConditionFalse, reason, "")
		if pod.DeletionTimestamp == nil {
			// A Job's failure policy can then tell this from a fault of the pod's own.
			r.setCondition(status, corev1.DisruptionTarget, corev1.ConditionTrue, reason, message)
		}
		for _, containers := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses} {
			for i := range containers {
				if c := &containers[i]; c.State.Terminated == nil {
					c.Ready, c.Started = false, new(false)
					c.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: reason, Message: message}}
				}
			}
		}
	})
	return err
}

// removePod completes the deletion of a pod that is known not to run.
func (r *Reconciler) removePod(ctx context.Context, pod *corev1.Pod) error {
	if err := r.markFailed(ctx, pod, "Deleted", "The pod was deleted before it had a VM."); err != nil || podspec.OnlyFinalizersLeft(pod) {
		return err
	}
	return r.Client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
}

// evict deletes a pod whose spot VM is reclaimed, with as much of its grace period as remains. It ignores disruption
// budgets, which cannot keep the VM.
func (r *Reconciler) evict(ctx context.Context, pod *corev1.Pod, by time.Time) error {
	pod, wrote, err := r.writeStatus(ctx, pod, func(status *corev1.PodStatus) {
		r.setCondition(status, corev1.DisruptionTarget, corev1.ConditionTrue, reasonReclaimed, reclaimedMessage)
	})
	if err != nil {
		return err
	}
	if wrote {
		r.Events.Eventf(pod, nil, corev1.EventTypeWarning, reasonReclaimed, action, reclaimedMessage)
	}
	grace := min(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds), int64((by.Sub(r.Clock.Now()) - reclaimMargin).Seconds()))
	if pod.DeletionTimestamp != nil {
		// A shortened grace period counts from the first deletion.
		grace = *pod.DeletionGracePeriodSeconds - int64((pod.DeletionTimestamp.Sub(by) + reclaimMargin).Seconds())
	}
	return r.Client.Delete(ctx, pod, client.GracePeriodSeconds(max(grace, 1)), client.Preconditions{UID: &pod.UID})
}

// tolerateNodeDown keeps a pod from being evicted while the cell node is down, because its VM keeps running.
func (r *Reconciler) tolerateNodeDown(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	tolerations := podspec.TolerateNodeDown(pod.Spec.Tolerations)
	if equality.Semantic.DeepEqual(tolerations, pod.Spec.Tolerations) {
		return pod, nil
	}
	changed := pod.DeepCopy()
	changed.Spec.Tolerations = tolerations
	return changed, r.Client.Patch(ctx, changed, client.StrategicMergeFrom(pod, client.MergeFromWithOptimisticLock{}))
}

func (r *Reconciler) setCondition(status *corev1.PodStatus, of corev1.PodConditionType, value corev1.ConditionStatus, reason, message string) {
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == of })
	if i < 0 {
		i, status.Conditions = len(status.Conditions), append(status.Conditions, corev1.PodCondition{Type: of})
	}
	c := &status.Conditions[i]
	if c.Status != value {
		c.LastTransitionTime = metav1.NewTime(r.Clock.Now())
	}
	c.Status, c.Reason, c.Message = value, reason, message
}
