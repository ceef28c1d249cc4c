package pod

import (
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/token"
)

// resumes reports whether a pod that sleep or a restore has stopped is started again, as after its node's reboot. That is
// for pods which nothing would replace. Last is its copy, if that is known.
func resumes(s *engine.Session, original, last *corev1.Pod) bool {
	if !alive(original) || original.Spec.RestartPolicy != corev1.RestartPolicyAlways || metav1.GetControllerOf(original) != nil {
		return false
	}
	// The times cannot tell: the kubelet's final deletion moves a copy's deletion timestamp to the present.
	if stoppedBySleep(last) {
		return true
	}
	if last != nil && last.DeletionTimestamp != nil {
		grace := time.Duration(ptr.Deref(last.DeletionGracePeriodSeconds, 0)) * time.Second
		if last.DeletionTimestamp.Add(-grace).After(s.ResumedAt) {
			return false // It was evicted since.
		}
	}
	start := original.Status.StartTime
	return start != nil && !start.After(s.ResumedAt)
}

// interruptsJob reports whether sleep has stopped a pod that its Job would count as failed.
func interruptsJob(s *engine.Session, original, last *corev1.Pod) bool {
	return alive(original) && slices.Contains(original.Finalizers, batchv1.JobTrackingFinalizer) &&
		(stoppedBySleep(last) || token.StoppedBySleep(s, original))
}

// deleteUncounted removes a Job's pod as suspending the Job would. The Job counts only pods that have its finalizer, and
// replaces this one.
func deleteUncounted(ctx context.Context, s *engine.Session, original *corev1.Pod) error {
	pods, changed := resources.Pods.In(s.Tenant), original.DeepCopy()
	controllerutil.RemoveFinalizer(changed, batchv1.JobTrackingFinalizer)
	if _, err := pods.Patch(ctx, original, changed); err != nil {
		return client.IgnoreNotFound(err)
	}
	return pods.Delete(ctx, original, client.GracePeriodSeconds(0))
}

func alive(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !podspec.Finished(pod) }

func stoppedBySleep(copied *corev1.Pod) bool {
	return copied != nil && metav1.HasAnnotation(copied.ObjectMeta, keys.StoppedBySleep)
}
