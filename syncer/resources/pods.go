package resources

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

const (
	byNode    = "node"
	unstarted = "unstarted"
)

// Pods are the tenant's pods and their copies.
var Pods = engine.Resource[*corev1.Pod]{
	GroupVersionResource: corev1.SchemeGroupVersion.WithResource("pods"), Kind: "Pod",
	Indexes: map[string]func(*corev1.Pod) []string{
		byNode: func(pod *corev1.Pod) []string {
			return indexIf(pod.Labels[keys.Tenant] != "", pod.Labels[keys.Tenant]+"/"+pod.Spec.NodeName)
		},
		unstarted: func(pod *corev1.Pod) []string { return indexIf(pod.Status.StartTime == nil, unstarted) },
	},
}

// RunsOn reports whether the tenant has a pod on the super cluster's node.
func RunsOn(t *engine.Tenant, node string) bool {
	return len(Pods.In(t.Below).ByIndex(byNode, t.ID+"/"+node)) > 0
}

// EnqueueUnstarted enqueues the tenant's pods that no kubelet has taken.
func EnqueueUnstarted(t *engine.Tenant) {
	for _, pod := range Pods.In(t.Above).ByIndex(unstarted, unstarted) {
		t.Enqueue(Pods.Key(pod.Namespace, pod.Name))
	}
}

func indexIf(condition bool, value string) []string {
	if condition {
		return []string{value}
	}
	return nil
}
