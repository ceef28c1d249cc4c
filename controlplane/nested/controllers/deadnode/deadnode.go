// Package deadnode frees stateless pods from nodes that are down.
package deadnode

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// deadNodeGrace is how long a node may be down before its stateless pods are replaced.
const deadNodeGrace = time.Minute

// RemovePod deletes a pod whose node is down, without waiting for the kubelet. A StatefulSet makes no successor
// until that has confirmed the deletion, which is never. The pod may still run, so it must hold no data. Tolerations
// are those that the user has asked for.
func RemovePod(ctx context.Context, r reconciler.Base, owner client.Object, pod *corev1.Pod, tolerations []corev1.Toleration) error {
	if pod.Spec.NodeName == "" || (pod.DeletionTimestamp == nil && podspec.Ready(pod)) {
		return nil
	}
	node := &corev1.Node{}
	// The pods of a Node that is gone are deleted by Kubernetes.
	if err := r.Client.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, node); err != nil {
		return client.IgnoreNotFound(err)
	}
	if !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return isStranded(taint, pod, tolerations, r.Clock.Now()) }) {
		return nil
	}
	err := r.Client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the pod %s, whose node %s is down: %w", pod.Name, node.Name, err)
	}
	if err == nil {
		r.Events.Eventf(owner, nil, corev1.EventTypeWarning, "NodeDown", "Replace", "Replacing the pod %s, as its node %s is down", pod.Name, node.Name)
	}
	return nil
}

// isStranded reports whether a node's taint says that a pod there will neither recover nor end in good time.
func isStranded(taint corev1.Taint, pod *corev1.Pod, tolerations []corev1.Toleration, now time.Time) bool {
	if taint.Key != corev1.TaintNodeUnreachable && taint.Key != corev1.TaintNodeNotReady {
		return false
	}
	if pod.DeletionTimestamp != nil && now.After(pod.DeletionTimestamp.Time) {
		return true
	}
	tolerated := slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == taint.Key) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoExecute)
	})
	// Kubernetes holds NoExecute back when many nodes seem down at once, as the fault may then be its own.
	return taint.Effect == corev1.TaintEffectNoExecute && !tolerated && taint.TimeAdded != nil && now.Sub(taint.TimeAdded.Time) > deadNodeGrace
}
