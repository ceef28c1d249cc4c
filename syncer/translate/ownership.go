package translate

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// OwnMeta returns the metadata of an object that is no copy, but that the syncer keeps in the super namespace of a
// tenant's namespace.
func (s Settings) OwnMeta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace:   s.Namespace(namespace),
		Name:        name,
		Labels:      map[string]string{keys.Tenant: s.ID, keys.Shard: s.Shard},
		Annotations: map[string]string{keys.Namespace: namespace},
	}
}

// CopyMeta returns the metadata of an original's copy: the labels and annotations that the profile allows, and those
// that identify the original.
func (s Settings) CopyMeta(original metav1.Object) metav1.ObjectMeta {
	meta := s.PodMeta(original)
	// Argo CD may track objects by this label, and would then prune the copy.
	delete(meta.Labels, "app.kubernetes.io/instance")
	return meta
}

// PodMeta is CopyMeta with the label app.kubernetes.io/instance. Selectors need it on a pod, whose owner keeps the copy
// from being pruned.
func (s Settings) PodMeta(original metav1.Object) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Namespace:   s.Namespace(original.GetNamespace()),
		Name:        original.GetName(),
		Labels:      s.Policy.Labels(original.GetLabels()),
		Annotations: s.Policy.Annotations(original.GetAnnotations()),
	}
	meta.Labels[keys.Tenant], meta.Labels[keys.Shard] = s.ID, s.Shard
	meta.Annotations[keys.Namespace], meta.Annotations[keys.UID] = original.GetNamespace(), string(original.GetUID())
	return meta
}

// Original returns the name of the tenant's object of which a super cluster's object is a copy. It returns false for
// any other object, such as one to which a controller of the super cluster has passed on a copy's labels.
func (s Settings) Original(obj metav1.Object) (namespace, name string, ok bool) {
	annotations := obj.GetAnnotations()
	namespace, name = annotations[keys.Namespace], cmp.Or(annotations[keys.Name], obj.GetName())
	_, isCopy := annotations[keys.UID]
	return namespace, name, isCopy && obj.GetLabels()[keys.Tenant] == s.ID && obj.GetNamespace() == s.Namespace(namespace)
}

// IsCopy reports whether a super cluster's object was made from this original, and not from an earlier one of its name.
func IsCopy(obj, original metav1.Object) bool {
	return obj.GetAnnotations()[keys.UID] == string(original.GetUID())
}

// ManagedMeta returns the metadata of an object that the syncer keeps in the tenant.
func ManagedMeta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{keys.Managed: "true"}}
}

// ViewMeta is ManagedMeta for the view of a cluster-scoped object of the super cluster.
func (s Settings) ViewMeta(name string) metav1.ObjectMeta {
	meta := ManagedMeta("", name)
	if s.InTarget() {
		meta.Labels[keys.Target] = s.TargetName
	}
	return meta
}

// IsManaged reports whether the syncer made an object that is in the tenant.
func IsManaged(obj metav1.Object) bool { return obj.GetLabels()[keys.Managed] == "true" }
