package placement

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod"
)

// waitingReason is the reason of the PodScheduled condition of a pod that waits for a target.
const waitingReason = "WaitingForTarget"

// showWait says on a pod what it waits for in the session's cluster.
func showWait(ctx context.Context, s *engine.Session, original *corev1.Pod, wait error) error {
	message := s.Explain(original.Namespace, wait)
	// Any other error may name the target's addresses and webhooks.
	if !errors.Is(wait, engine.ErrWait) {
		message = "it has failed to take the pod; the syncer's log says why"
	}
	return showUnscheduled(ctx, s, original, targetcluster.Placement(s.TargetName)+": "+message)
}

func showUnscheduled(ctx context.Context, s *engine.Session, original *corev1.Pod, message string) error {
	if c, _ := podspec.Condition(original, corev1.PodScheduled); c.Message == message || original.Spec.NodeName != "" && c.Status == corev1.ConditionTrue {
		return nil
	}
	changed := original.DeepCopy()
	pod.SetCondition(&changed.Status, corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now(), Reason: waitingReason, Message: message,
	})
	return patchPodStatus(ctx, s, original, changed)
}
