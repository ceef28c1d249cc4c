package kube

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// crashes is how many restarts of a new pod show that its program does not work.
const crashes = 3

// WaitForRollout returns when the Deployment runs only its present template, and all of that is available. It gives up
// early, with the log, if the newest pod keeps crashing.
func (c *Client) WaitForRollout(ctx context.Context, key client.ObjectKey) error {
	return Until(ctx, "Deployment "+key.String(), func(ctx context.Context) error {
		d := &appsv1.Deployment{}
		if err := c.Get(ctx, key, d); err != nil {
			return err
		}
		pods, err := c.typed.CoreV1().Pods(d.Namespace).List(ctx,
			metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(d.Spec.Selector)})
		if err != nil {
			return err
		}
		if rolledOut(d) {
			// The status leaves out pods that are ending, and one of them may still be the leader.
			if i := slices.IndexFunc(pods.Items, func(p corev1.Pod) bool { return p.DeletionTimestamp != nil }); i >= 0 {
				return fmt.Errorf("pod %s has not ended", pods.Items[i].Name)
			}
			return nil
		}
		if d.Status.ObservedGeneration >= d.Generation && d.Status.UpdatedReplicas > 0 && len(pods.Items) > 0 {
			if err := c.newestPodTrouble(ctx, pods.Items); err != nil {
				return err
			}
		}
		return fmt.Errorf("of %d pods wanted, %d are updated and %d available",
			*d.Spec.Replicas, d.Status.UpdatedReplicas, d.Status.AvailableReplicas)
	})
}

func rolledOut(d *appsv1.Deployment) bool {
	want, s := *d.Spec.Replicas, d.Status
	return s.ObservedGeneration >= d.Generation && s.Replicas == want && s.UpdatedReplicas == want && s.AvailableReplicas == want
}

func (c *Client) newestPodTrouble(ctx context.Context, pods []corev1.Pod) error {
	pod := slices.MaxFunc(pods, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return fmt.Errorf("pod %s has no node: %s", pod.Name, condition.Message)
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		waiting := container.State.Waiting
		if waiting == nil {
			continue
		}
		if waiting.Reason == "CrashLoopBackOff" && container.RestartCount >= crashes {
			options := &corev1.PodLogOptions{Container: container.Name, TailLines: new(int64(15))}
			log, _ := c.typed.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
			return permanentError{fmt.Errorf("pod %s/%s keeps crashing; its log ends with:\n%s", pod.Namespace, pod.Name, log)}
		}
		return fmt.Errorf("pod %s: %s %s", pod.Name, waiting.Reason, waiting.Message)
	}
	return nil
}
