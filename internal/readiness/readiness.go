// Package readiness says when a tenant is ready, for the manager and the CLI alike.
package readiness

import (
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

// Adopted reports whether a Cluster's control plane is run by no Cluster API provider.
func Adopted(cluster *clusterv1.Cluster) bool {
	return !cluster.Spec.ControlPlaneRef.IsDefined() && !cluster.Spec.Topology.IsDefined()
}

// Ready reports whether a tenant's pods can run and its DNS answers. An object that does not exist has its zero value.
// Cluster API never marks the Cluster of an adopted tenant as available.
func Ready(cluster *clusterv1.Cluster, nested *infrav1.NestedCluster, cp *controlplanev1.NestedControlPlane) bool {
	return cluster.DeletionTimestamp == nil &&
		!meta.IsStatusConditionFalse(cp.Status.Conditions, controlplanev1.AvailableCondition) &&
		(Adopted(cluster) || meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.AvailableCondition)) &&
		meta.IsStatusConditionTrue(nested.Status.Conditions, infrav1.ReadyCondition)
}
