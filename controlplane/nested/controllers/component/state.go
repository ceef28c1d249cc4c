package component

import (
	"k8s.io/utils/ptr"
	"sigs.k8s.io/cluster-api/util/conditions"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

// Available reports whether the component exists and has a ready pod.
func Available(c v1alpha1.Component) bool {
	return c != nil && conditions.IsTrue(c, v1alpha1.AvailableCondition)
}

// Observed reports whether the component's status is about its current spec.
func Observed(c v1alpha1.Component) bool {
	return c.CommonStatus().ObservedGeneration == c.GetGeneration()
}

// Outdated reports whether the component has a pod of an older spec.
func Outdated(c v1alpha1.Component) bool {
	return ptr.Deref(c.CommonStatus().UpToDateReplicas, 0) < ptr.Deref(c.CommonStatus().Replicas, 0)
}

// RolledOut reports whether the component works, and only with pods of its current spec.
func RolledOut(c v1alpha1.Component) bool {
	return Available(c) && Observed(c) && !Outdated(c)
}
