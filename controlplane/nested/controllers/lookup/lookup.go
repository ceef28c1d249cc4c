// Package lookup finds the objects that belong to a tenant.
package lookup

import (
	"context"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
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

// RunningControlPlane returns a control plane and its Cluster. It returns nil for one that is to be left alone: it is gone,
// out of scope, paused, being torn down, without a Cluster, or without the finalizer of the main controller.
func RunningControlPlane(ctx context.Context, r reconciler.Base, from client.Reader, key client.ObjectKey) (*v1alpha1.NestedControlPlane, *clusterv1.Cluster, error) {
	cp := &v1alpha1.NestedControlPlane{}
	if err := from.Get(ctx, key, cp); err != nil || !r.Scope.Has(cp) || !controllerutil.ContainsFinalizer(cp, keys.ControlPlaneFinalizer) {
		return nil, nil, client.IgnoreNotFound(err)
	}
	cluster, err := util.GetOwnerCluster(ctx, r.Client, cp.ObjectMeta)
	if err != nil || cluster == nil || annotations.IsPaused(cluster, cp) || retained.Ending(cp, cluster) {
		return nil, nil, client.IgnoreNotFound(err)
	}
	return cp, cluster, nil
}
