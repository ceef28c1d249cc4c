package tenants

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// These bound the namespaces whose pods one reconcile lists, and the pods that it deletes, so that a large tenant does not
// keep a worker for long.
const (
	maxNamespaces = 20
	maxDeletions  = 50
)

// hasten stops the pods of a tenant's terminating namespaces ahead of the namespace controller. That controller first
// looks at a namespace after five seconds. If it finds a pod, it returns five seconds after the namespace's next change,
// or else after half of the pod's grace period, however soon the pod stops.
func (p superCluster) hasten(ctx context.Context, id string, namespaces []corev1.Namespace) error {
	if len(namespaces) > maxNamespaces {
		return nil
	}
	pods, err := p.runningPods(ctx, id, namespaces)
	if err != nil {
		return err
	}
	if err := p.deletePods(ctx, pods); err != nil {
		return err
	}
	occupied := sets.New[string]()
	for _, pod := range pods {
		occupied.Insert(pod.Namespace)
	}
	mark := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "true"}}}`, keys.PodsGone))
	for _, namespace := range namespaces {
		// The controller sets conditions on a namespace that it has looked at, and could not yet remove.
		if len(namespace.Status.Conditions) == 0 || occupied.Has(namespace.Name) || metav1.HasAnnotation(namespace.ObjectMeta, keys.PodsGone) {
			continue
		}
		if err := p.Patch(ctx, &namespace, mark); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// runningPods returns the tenant's unfinished pods in the namespaces. A list across namespaces would have the API server go
// through every pod of the cluster.
func (p superCluster) runningPods(ctx context.Context, id string, namespaces []corev1.Namespace) ([]corev1.Pod, error) {
	var all []corev1.Pod
	for _, namespace := range namespaces {
		var pods corev1.PodList
		if err := p.List(ctx, &pods, client.InNamespace(namespace.Name), client.MatchingLabels{keys.Tenant: id}); err != nil {
			return nil, err
		}
		all = append(all, pods.Items...)
	}
	return slices.DeleteFunc(all, func(pod corev1.Pod) bool { return podspec.Finished(&pod) }), nil
}

// deletePods gives each pod its own grace period. The DNS goes last, and then has no client for which to linger.
func (p superCluster) deletePods(ctx context.Context, pods []corev1.Pod) error {
	var options []client.DeleteOption
	if slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !isDNS(&pod) }) {
		pods = slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return isDNS(&pod) || pod.DeletionTimestamp != nil })
	} else {
		// With no grace at all, the object would go while its container still runs.
		options = append(options, client.GracePeriodSeconds(1))
		pods = slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool {
			return pod.DeletionTimestamp != nil && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) <= 1
		})
	}
	for _, pod := range pods[:min(len(pods), maxDeletions)] {
		if err := p.Delete(ctx, &pod, append(options, client.Preconditions{UID: &pod.UID})...); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// isDNS goes by the ServiceAccount, which no tenant can choose for a copy.
func isDNS(pod *corev1.Pod) bool { return pod.Spec.ServiceAccountName == mapping.Own("dns") }
