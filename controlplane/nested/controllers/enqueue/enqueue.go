// Package enqueue maps events of other objects to the NestedControlPlanes that they concern.
package enqueue

import (
	"context"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

// Mapper finds control planes in the cache.
type Mapper struct {
	Client client.Reader
}

// IgnoreStatusChanges passes every event but an update of the status alone.
var IgnoreStatusChanges = predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{})

// ForCluster returns a Cluster's control plane.
func ForCluster(_ context.Context, obj client.Object) []ctrl.Request {
	cluster, ok := obj.(*clusterv1.Cluster)
	if !ok || cluster.Spec.ControlPlaneRef.Kind != v1alpha1.NestedControlPlaneKind {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Spec.ControlPlaneRef.Name}}}
}

// ForClusterLabel returns the control plane of the Cluster that an object's cluster-name label names.
func (m Mapper) ForClusterLabel(ctx context.Context, obj client.Object) []ctrl.Request {
	return m.forClusterNamed(ctx, obj.GetNamespace(), obj.GetLabels()[clusterv1.ClusterNameLabel])
}

func (m Mapper) forClusterNamed(ctx context.Context, namespace, name string) []ctrl.Request {
	cluster, key := &clusterv1.Cluster{}, client.ObjectKey{Namespace: namespace, Name: name}
	if m.Client.Get(ctx, key, cluster) != nil {
		return nil // When the Cluster appears, that is an event of its own.
	}
	return ForCluster(ctx, cluster)
}

// ForAll returns every control plane.
func (m Mapper) ForAll(ctx context.Context) []ctrl.Request {
	list := &v1alpha1.NestedControlPlaneList{}
	if err := m.Client.List(ctx, list); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the control planes")
	}
	requests := make([]ctrl.Request, len(list.Items))
	for i := range list.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&list.Items[i])
	}
	return requests
}

// ForBackup returns the control plane that a NestedBackup is of.
func (m Mapper) ForBackup(ctx context.Context, obj client.Object) []ctrl.Request {
	return m.forClusterNamed(ctx, obj.GetNamespace(), obj.(*v1alpha1.NestedBackup).Spec.ClusterName)
}
