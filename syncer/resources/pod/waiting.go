package pod

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// waitingReason is that of the PodScheduled condition of a pod that a target has yet to get.
const waitingReason = "WaitingForTarget"

func showWait(ctx context.Context, s *engine.Session, pod *corev1.Pod, wait error) error {
	message := s.Explain(pod.Namespace, wait)
	// Any other error may name the target's addresses and webhooks.
	if !errors.Is(wait, engine.ErrWait) {
		message = "it has failed to take the pod; the syncer's log says why"
	}
	return showUnscheduled(ctx, s, pod, targetcluster.Placement(s.TargetName)+": "+message)
}

func showUnscheduled(ctx context.Context, s *engine.Session, pod *corev1.Pod, message string) error {
	if c, _ := podspec.Condition(pod, corev1.PodScheduled); c.Message == message || pod.Spec.NodeName != "" && c.Status == corev1.ConditionTrue {
		return nil
	}
	changed := pod.DeepCopy()
	setCondition(&changed.Status, corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now(), Reason: waitingReason, Message: message,
	})
	_, err := resources.Pods.In(s.Tenant).PatchItems(ctx, pod, changed, "status")
	return err
}

// showAway speaks, from home, for a pod whose target does not answer. It may be running there, so it is never sent
// anywhere else. Once the target is lost it is not ready, and the tenant evicts it as from any lost node.
func showAway(ctx context.Context, s *engine.Session, pod *corev1.Pod) error {
	target := s.Clusters().Target(placement.OfPod(s, pod))
	if target == nil || target.Link != nil && !s.Sessions().Lost(target.Name) || podspec.Finished(pod) {
		return nil
	}
	changed, message := pod.DeepCopy(), fmt.Sprintf("The target %q does not answer", target.Name)
	owner := metav1.GetControllerOf(pod)
	switch {
	case !target.Lost && pod.Spec.NodeName != "":
		return nil
	// No eviction reaches a pod that has no node. Only a StatefulSet promises that a replacement never runs beside it.
	case target.Lost && pod.Spec.NodeName == "" && owner != nil && owner.Kind != "StatefulSet":
		reason := lost()
		changed.Status.Phase, changed.Status.Message, reason.Message = corev1.PodFailed, message, message
		setCondition(&changed.Status, reason)
	case pod.Spec.NodeName == "":
		return showUnscheduled(ctx, s, pod, message)
	case podspec.Ready(pod):
		setCondition(&changed.Status, corev1.PodCondition{
			Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now(), Reason: "NodeNotReady", Message: message,
		})
	default:
		return nil
	}
	_, err := resources.Pods.In(s.Tenant).PatchItems(ctx, pod, changed, "status")
	return err
}
