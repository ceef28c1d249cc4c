package podspec

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DaemonAnnotation marks the copy of a DaemonSet's pod, for autoscalers and drains.
const DaemonAnnotation = "cluster-autoscaler.kubernetes.io/daemonset-pod"

// IsDaemon reports whether a DaemonSet controls the pod.
func IsDaemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}
