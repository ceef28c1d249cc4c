package pod

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/token"
)

// A held copy cannot start until its token Secret exists. The Secret is created once the tenant's pod is bound and the copy has
// been checked, and outlasts the copy as the record that the pod may have run. Unlike a finalizer, it keeps no drain
// and no namespace waiting while the syncer is down.

// needsHold reports whether a new copy is held even if it has no token, at the cost of one more write. A pod whose
// containers restart anyway is held only if it may have to be withdrawn.
func needsHold(original, copied *corev1.Pod) bool {
	return podtranslate.RunsOnce(original) || refused(original) || podtranslate.HasSecurityFields(&copied.Spec)
}

// release lets a held copy start, once both pods have their node.
func release(ctx context.Context, s *engine.Session, original, copied *corev1.Pod) error {
	if original.Spec.NodeName == "" || copied.Spec.NodeName == "" || original.DeletionTimestamp != nil || copied.DeletionTimestamp != nil {
		return nil
	}
	return s.Sync(ctx, token.Key(original))
}

// withdraw deletes a copy that must not run. The refusal is shown first, as it tells this deletion from an eviction.
func withdraw(ctx context.Context, s *engine.Session, original, copied *corev1.Pod, refusal error) error {
	if err := showRefusal(ctx, s, original, resources.Pods.Report(ctx, s, original, refusal)); err != nil {
		return errors.Join(refusal, err)
	}
	return errors.Join(refusal, deleteCopy(ctx, s, copied, 1))
}

// mayHaveRun reports whether a pod must get no further copy. Last is its terminating or deleted copy, or nil. That
// copy may have run and gone before its status could be synced to the tenant.
func mayHaveRun(s *engine.Session, original, last *corev1.Pod) bool {
	switch {
	case started(original), podtranslate.RunsOnce(original) && token.MayHaveRun(s, original):
		return true
	case last == nil || !ran(last):
		return false
	case podtranslate.Held(last) && original.Spec.NodeName == "":
		return false // A kubelet reports a start time while it waits for the Secret.
	case !podtranslate.Held(last) && podtranslate.RunsOnce(original):
		return true
	}
	return !misplaced(s, original, last) && !refused(original)
}

// started reports whether a kubelet has taken the pod.
func started(pod *corev1.Pod) bool {
	return pod.Status.StartTime != nil || podspec.Finished(pod)
}

// ran reports whether a copy has started, or was evicted from a node on which it was about to.
func ran(copied *corev1.Pod) bool {
	return started(copied) || disrupted(copied) && copied.Spec.NodeName != ""
}

// misplaced reports whether both sides bound the pod at once, to different nodes. A cell serves for any node.
func misplaced(s *engine.Session, original, copied *corev1.Pod) bool {
	boundTo, copyOn := original.Spec.NodeName, s.NodeName(copied.Spec.NodeName)
	return boundTo != "" && copyOn != "" && boundTo != copyOn && copyOn != names.CellNode
}

// refused reports whether the pod shows a reason why it may not run.
func refused(original *corev1.Pod) bool {
	c, _ := podspec.Condition(original, corev1.PodScheduled)
	return c.Reason == engine.RefusedReason
}
