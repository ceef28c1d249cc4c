package pod

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/remote"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/dns"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/roster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/site"
)

// waitingReason is that of the PodScheduled condition of a pod that a target has yet to get.
const waitingReason = "WaitingForTarget"

// settleIn returns nil once the tenant has in a target what each pod there needs.
func settleIn(ctx context.Context, t *engine.Tenant, pod *corev1.Pod) error {
	// The cache shows a pod's holder a moment before its index does, by which policies and Services follow it.
	if !slices.Contains(resources.SentTo(t, t.Target.Name, pod.Namespace), toolscache.MetaObjectToName(pod)) {
		return fmt.Errorf("%w for the pod's holder to be known", engine.ErrWait)
	}
	if _, err := t.SuperNamespace(ctx, metav1.NamespaceSystem); err != nil {
		return err
	}
	if !roster.Of(t).Has(t.Target.Name) || !dns.Answers(t) {
		return fmt.Errorf("%w for this cluster's DNS to run there, which needs room on a node and a way to this cluster's API server", engine.ErrWait)
	}
	return nil
}

// checkPredecessors has a pod wait for an earlier one of its name in any cluster that answers.
func checkPredecessors(t *engine.Tenant, pod *corev1.Pod) error {
	if len(t.Targets()) == 0 {
		return nil
	}
	for _, session := range t.Everywhere() {
		if _, exists := resources.Pods.In(session.Below).Get(t.Namespace(pod.Namespace), pod.Name); exists && session != t {
			return errPredecessor
		}
	}
	return site.AwaitHistory(t, pod)
}

// reclaim mends the trail of a pod whose copy has a node here, as after a restore. It reports false if the copy is one
// too many.
func reclaim(ctx context.Context, t *engine.Tenant, pod, below *corev1.Pod) (bool, error) {
	if pod.Spec.NodeName != "" || podspec.Finished(pod) || below.Spec.NodeName == "" || below.DeletionTimestamp != nil {
		return false, nil
	}
	if holder := t.At(site.OfPod(t, pod)); holder != nil {
		if rival, ok := resources.Pods.In(holder.Below).Get(below.Namespace, below.Name); ok && engine.IsCopy(rival, pod) {
			return false, nil
		}
	}
	return true, record(ctx, t, pod, remote.TrailOf(pod).To(t.TargetName()))
}

func showWait(ctx context.Context, t *engine.Tenant, pod *corev1.Pod, wait error) error {
	message := t.Explain(pod.Namespace, wait)
	// Any other error may name the target's addresses and webhooks.
	if !errors.Is(wait, engine.ErrWait) {
		message = "it has failed to take the pod; the syncer's log says why"
	}
	return showUnscheduled(ctx, t, pod, remote.Placement(t.TargetName())+": "+message)
}

func showUnscheduled(ctx context.Context, t *engine.Tenant, pod *corev1.Pod, message string) error {
	if c, _ := podspec.Condition(pod, corev1.PodScheduled); c.Message == message || pod.Spec.NodeName != "" && c.Status == corev1.ConditionTrue {
		return nil
	}
	changed := pod.DeepCopy()
	setCondition(&changed.Status, corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now(), Reason: waitingReason, Message: message,
	})
	_, err := resources.Pods.In(t.Above).PatchItems(ctx, pod, changed, "status")
	return err
}

// showAway speaks, from home, for a pod whose target does not answer. It may be running there, so it is never sent
// anywhere else. Once the target is lost it is not ready, and the tenant evicts it as from any lost node.
func showAway(ctx context.Context, t *engine.Tenant, pod *corev1.Pod) error {
	target := t.TargetNamed(site.OfPod(t, pod))
	if target == nil || target.Link != nil && !t.Lost(target.Name) || podspec.Finished(pod) {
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
		return showUnscheduled(ctx, t, pod, message)
	case podspec.Ready(pod):
		setCondition(&changed.Status, corev1.PodCondition{
			Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now(), Reason: "NodeNotReady", Message: message,
		})
	default:
		return nil
	}
	_, err := resources.Pods.In(t.Above).PatchItems(ctx, pod, changed, "status")
	return err
}
