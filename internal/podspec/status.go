package podspec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Finished reports whether none of the pod's containers will run again.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Condition returns the pod's condition of a type, if it has one.
func Condition(pod *corev1.Pod, of corev1.PodConditionType) (corev1.PodCondition, bool) {
	for _, c := range pod.Status.Conditions {
		if c.Type == of {
			return c, true
		}
	}
	return corev1.PodCondition{}, false
}

// Ready reports whether the pod is ready and not being deleted.
func Ready(pod *corev1.Pod) bool {
	c, _ := Condition(pod, corev1.PodReady)
	return c.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
}

// OnlyFinalizersLeft reports whether deleting the pod again would change nothing. A grace period of zero does not prove
// that: an API server stores it first, and leaves the pod if its caller disconnects before the second step.
func OnlyFinalizersLeft(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 && len(pod.Finalizers) > 0
}
