// Package lookup finds the objects that belong to a tenant.
package lookup

import (
	"context"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// NestedCluster returns the NestedCluster of a Cluster, or nil.
func NestedCluster(ctx context.Context, from client.Reader, cluster *clusterv1.Cluster) (*infrav1.NestedCluster, error) {
	if !UsesNestedCluster(cluster) {
		return nil, nil
	}
	nested := &infrav1.NestedCluster{}
	if err := from.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Spec.InfrastructureRef.Name}, nested); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return nested, nil
}

// UsesNestedCluster reports whether a Cluster, which may be nil, has a NestedCluster as its infrastructure.
func UsesNestedCluster(cluster *clusterv1.Cluster) bool {
	return cluster != nil && cluster.Spec.InfrastructureRef.GroupKind() == infrav1.GroupVersion.WithKind("NestedCluster").GroupKind()
}

// TenantID returns the tenant id of a NestedCluster, which may be nil.
func TenantID(nested *infrav1.NestedCluster) string {
	if nested == nil {
		return ""
	}
	return nested.Spec.TenantID
}
