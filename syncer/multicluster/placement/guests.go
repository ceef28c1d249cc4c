package placement

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// A tenant's guests in a target are the pods that it holds. What they need follows them there, and nothing else does.

// Admitted reports whether what a pod needs may follow it below. A tenant can write a pod's trail and status, so in a
// target that it may not use, only a copy shows that the pod is there.
func Admitted(t *engine.Session, pod *corev1.Pod) bool {
	if t.Allowed() {
		return true
	}
	below, ok := resources.Pods.In(t.Super).Get(t.Namespace(pod.Namespace), pod.Name)
	return ok && engine.IsCopy(below, pod)
}

// Present reports whether the tenant has its DNS and its Services in a branch's target. That is from when its first pod
// comes until some time after its last has left.
func Present(t *engine.Session) bool {
	system, ok := engine.Namespaces.In(t.Super).Get("", t.Namespace(metav1.NamespaceSystem))
	return ok && system.DeletionTimestamp == nil
}

// OnPresence watches for a change of Present. It does nothing at home.
func OnPresence(changed func(*engine.Session)) engine.Watch {
	return engine.Namespaces.WatchSuper(func(t *engine.Session, c engine.Change[*corev1.Namespace]) {
		if t.Target != nil && c.Last.Annotations[keys.Namespace] == metav1.NamespaceSystem {
			changed(t)
		}
	})
}

// Selects reports whether a selector in one of the tenant's namespaces matters below. At home each does.
func Selects(t *engine.Session, namespace string, selector *metav1.LabelSelector) bool {
	if t.Target == nil {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && slices.ContainsFunc(resources.SentTo(t, t.Target.Name, namespace), func(name cache.ObjectName) bool {
		pod, ok := resources.Pods.In(t.Tenant).Get(name.Namespace, name.Name)
		return ok && parsed.Matches(labels.Set(pod.Labels)) && Admitted(t, pod)
	})
}

// Backs reports whether a Service selects a guest.
func Backs(t *engine.Session, service *corev1.Service) bool {
	return len(service.Spec.Selector) > 0 && Selects(t, service.Namespace, &metav1.LabelSelector{MatchLabels: service.Spec.Selector})
}

// OnGuests enqueues a namespace's objects of some kind when a guest there comes, goes or is relabelled.
func OnGuests[T client.Object](r engine.Resource[T]) engine.Watch {
	return resources.Pods.WatchTenant(func(t *engine.Session, c engine.Change[*corev1.Pod]) {
		if t.Target == nil {
			return
		}
		before, now := !c.Added && Holds(t, c.Old), !c.Gone && Holds(t, c.Now)
		// Any change may tell of a copy that has made the pod Admitted.
		if before != now || now && (!t.Allowed() || !maps.Equal(c.Old.Labels, c.Now.Labels)) {
			r.EnqueueAll(t, c.Last.Namespace)
		}
	})
}
