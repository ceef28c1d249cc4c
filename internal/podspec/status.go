package podspec

import (
	corev1 "k8s.io/api/core/v1"
)

// Finished reports whether none of the pod's containers will run again.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
