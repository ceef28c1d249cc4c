package standin

import (
	"context"
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NodeIP is the address of every node.
const NodeIP = "10.0.1.1"

// Nodes makes each node ready, and then lifts the taint that the API server gives a new one.
func Nodes(ctx context.Context, api kubernetes.Interface) error {
	return reconcile(ctx, coreinformers.NewNodeInformer(api, 0, nil), func(node *corev1.Node) (err error) {
		node = node.DeepCopy()
		switch {
		case len(node.Status.Conditions) == 0:
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
			node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: NodeIP}}
			_, err = api.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
		case len(node.Spec.Taints) > 0:
			node.Spec.Taints = nil
			_, err = api.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
		}
		return err
	})
}

// Pods makes each bound pod ready with one write, and removes a deleted one with another. Unlike a kubelet, it reports no
// final phase first.
func Pods(ctx context.Context, api kubernetes.Interface) error {
	var started atomic.Uint32
	bound := coreinformers.NewFilteredPodInformer(api, metav1.NamespaceAll, 0, nil, func(o *metav1.ListOptions) { o.FieldSelector = "spec.nodeName!=" })
	return reconcile(ctx, bound, func(pod *corev1.Pod) (err error) {
		pods := api.CoreV1().Pods(pod.Namespace)
		switch grace := pod.DeletionGracePeriodSeconds; {
		case grace != nil && *grace > 0:
			err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
		case grace == nil && pod.Status.Phase == corev1.PodPending:
			n := started.Add(1)
			_, err = pods.UpdateStatus(ctx, running(pod, fmt.Sprintf("10.%d.%d.%d", 128+n>>16, byte(n>>8), byte(n))), metav1.UpdateOptions{})
		}
		return client.IgnoreNotFound(err)
	})
}

func running(pending *corev1.Pod, address string) *corev1.Pod {
	pod, now := pending.DeepCopy(), metav1.Now()
	status := &pod.Status
	status.Phase, status.StartTime, status.HostIP, status.PodIP = corev1.PodRunning, &now, NodeIP, address
	for _, condition := range []corev1.PodConditionType{corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, Ready: true, Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	return pod
}
