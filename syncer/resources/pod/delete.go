package pod

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// deleteCopy starts or shortens a copy's deletion. The grace is at least a second: with none the object would go at
// once, while its containers still run.
func deleteCopy(ctx context.Context, s *engine.Session, copied *corev1.Pod, grace int64) error {
	grace = max(s.Policy.Grace(grace), 1)
	if copied.DeletionTimestamp != nil && ptr.Deref(copied.DeletionGracePeriodSeconds, 0) <= grace {
		return nil
	}
	return resources.Pods.In(s.Super).Delete(ctx, copied, client.GracePeriodSeconds(grace))
}

// deleteOriginal deletes a pod whose copy was evicted or deleted. The reason is written first, because a Job decides by it
// whether the failure counts.
func deleteOriginal(ctx context.Context, s *engine.Session, original, copied *corev1.Pod) error {
	pods := resources.Pods.In(s.Tenant)
	if !disrupted(original) {
		reason := LostCondition()
		if disrupted(copied) {
			reason, _ = podspec.Condition(copied, corev1.DisruptionTarget)
			reason.ObservedGeneration = 0
			reason.Message = podtranslate.Message(s.Settings, original.Namespace, copied.UID, original.UID, reason.Message)
		}
		changed := original.DeepCopy()
		SetCondition(&changed.Status, reason)
		if _, err := pods.PatchItems(ctx, original, changed, "status"); err != nil {
			return err
		}
	}
	return pods.Delete(ctx, original, client.GracePeriodSeconds(max(ptr.Deref(copied.DeletionGracePeriodSeconds, 0), 1)))
}

// finalize fails and deletes a pod that has no copy and will get none, as a kubelet or pod GC would.
func (r *reconciler) finalize(ctx context.Context, s *engine.Session, original *corev1.Pod) error {
	deleted, finished := original.DeletionTimestamp != nil, podspec.Finished(original)
	if finished && !deleted {
		return nil
	}
	last := resources.Pods.LastCopy(s, original)
	stopped := deleted && sawRemoval(last)
	if !finished && !stopped {
		// This cannot be undone, so ask the API server. The cache also drops a copy whose shard label has changed.
		copied, exists, err := resources.Pods.In(s.Super).Fetch(ctx, s.Namespace(original.Namespace), original.Name)
		if err != nil {
			return err
		}
		if exists && translate.IsCopy(copied, original) {
			return r.sync(ctx, s, original, copied)
		}
	}
	if interruptsJob(s, original, last) {
		return deleteUncounted(ctx, s, original)
	}
	pods := resources.Pods.In(s.Tenant)
	// A copy that was removed with no final status has nothing to tell of a pod that goes at once, as in a plain cluster.
	if !finished && (!stopped || podspec.Finished(last) || len(original.Finalizers) > 0) {
		if err := writeFinalStatus(ctx, s, original, last); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	if podspec.OnlyFinalizersLeft(original) {
		return nil
	}
	return pods.Delete(ctx, original, client.GracePeriodSeconds(0))
}

// sawRemoval reports whether a pod's last copy, which may be nil, was really removed, and is the last that the pod gets.
func sawRemoval(last *corev1.Pod) bool {
	return last != nil && ptr.Equal(last.DeletionGracePeriodSeconds, new(int64(0))) && len(last.Finalizers) == 0 &&
		started(last) && !stoppedBySleep(last)
}

func writeFinalStatus(ctx context.Context, s *engine.Session, original, last *corev1.Pod) error {
	changed := *original
	changed.Status = finalStatus(s.Settings, original, last)
	if translate.Same(&changed.Status, &original.Status) {
		return nil
	}
	_, err := resources.Pods.In(s.Tenant).Update(ctx, &changed, "status")
	return err
}

func finalStatus(s translate.Settings, original, last *corev1.Pod) corev1.PodStatus {
	final := original.DeepCopy()
	if last != nil {
		final.Status = podtranslate.Status(s, original, last, false)
	}
	if podspec.Finished(final) {
		return final.Status
	}
	final.Status.Phase = corev1.PodFailed
	if !disrupted(final) && original.DeletionTimestamp == nil {
		SetCondition(&final.Status, LostCondition())
	}
	return final.Status
}

// disrupted is false for an eviction that was called off, which leaves its condition behind.
func disrupted(pod *corev1.Pod) bool {
	c, _ := podspec.Condition(pod, corev1.DisruptionTarget)
	return c.Status == corev1.ConditionTrue
}

// LostCondition returns the condition that pod GC gives a pod whose node is gone.
func LostCondition() corev1.PodCondition {
	return corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now(),
		Reason: "DeletionByPodGC", Message: "The pod is gone from its node",
	}
}
