package placement

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// A remote pod is one that is assigned to a target. What remote pods need is copied to their target, and nothing else is.

// Admitted reports whether what a pod needs may be copied to the session's cluster. A tenant can write a pod's
// placement history and status, so in a target that it may not use, only a copy proves that the pod is there.
func Admitted(s *engine.Session, pod *corev1.Pod) bool {
	if s.Allowed() {
		return true
	}
	copied, ok := resources.Pods.In(s.Super).Get(s.Namespace(pod.Namespace), pod.Name)
	return ok && translate.IsCopy(copied, pod)
}

// Present reports whether the tenant has its DNS and its Services in the session's target. That is from when its first pod
// comes until some time after its last has left.
func Present(s *engine.Session) bool {
	system, ok := engine.Namespaces.In(s.Super).Get("", s.Namespace(metav1.NamespaceSystem))
	return ok && system.DeletionTimestamp == nil
}

// OnPresence watches for a change of Present. It does nothing in the home cluster.
func OnPresence(changed func(*engine.Session)) engine.Watch {
	return engine.Namespaces.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Namespace]) {
		if s.InTarget() && c.Last.Annotations[keys.Namespace] == metav1.NamespaceSystem {
			changed(s)
		}
	})
}

// Selects reports whether a selector in one of the tenant's namespaces matters in the session's cluster. In the home cluster, all do.
func Selects(s *engine.Session, namespace string, selector *metav1.LabelSelector) bool {
	if !s.InTarget() {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && slices.ContainsFunc(resources.AssignedTo(s, s.TargetName, namespace), func(name toolscache.ObjectName) bool {
		pod, ok := resources.Pods.In(s.Tenant).Get(name.Namespace, name.Name)
		return ok && parsed.Matches(labels.Set(pod.Labels)) && Admitted(s, pod)
	})
}

// SelectsRemotePod reports whether a Service selects a remote pod.
func SelectsRemotePod(s *engine.Session, service *corev1.Service) bool {
	return len(service.Spec.Selector) > 0 && Selects(s, service.Namespace, &metav1.LabelSelector{MatchLabels: service.Spec.Selector})
}

// OnRemotePods enqueues a namespace's objects of one resource when a remote pod there comes, goes or is relabelled.
func OnRemotePods[T client.Object](r engine.Resource[T]) engine.Watch {
	return resources.Pods.WatchTenant(func(s *engine.Session, c engine.Change[*corev1.Pod]) {
		if !s.InTarget() {
			return
		}
		before, now := !c.Added && OwnsPod(s, c.Old), !c.Gone && OwnsPod(s, c.Now)
		// Any change may tell of a copy that has made the pod Admitted.
		if before != now || now && (!s.Allowed() || !maps.Equal(c.Old.Labels, c.Now.Labels)) {
			r.EnqueueAll(s, c.Last.Namespace)
		}
	})
}
