package retention

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
)

const (
	// idIndex finds NestedClusters and DeletedTenants by their tenant id.
	idIndex = "retention.id"
	// clusterIndex finds NestedClusters by their Cluster, and namespaceIndex records by their tenant's namespace.
	clusterIndex   = "retention.cluster"
	namespaceIndex = "retention.namespace"
)

// SetupWithManager adds four controllers to a manager: one for each tenant id, one that purges records, and two that
// remove the finalizer from claims and control planes that need it no longer.
func (c *Controller) SetupWithManager(ctx context.Context, mgr ctrl.Manager) error {
	index := func(obj client.Object, name string, value func(client.Object) string) error {
		return mgr.GetFieldIndexer().IndexField(ctx, obj, name, func(obj client.Object) []string { return []string{value(obj)} })
	}
	if err := errors.Join(
		index(&infrav1.NestedCluster{}, idIndex, tenantID),
		index(&infrav1.NestedCluster{}, clusterIndex, clusterName),
		index(&infrav1.DeletedTenant{}, idIndex, client.Object.GetName),
		index(&infrav1.DeletedTenantRecord{}, namespaceIndex, func(obj client.Object) string { return obj.(*infrav1.DeletedTenantRecord).Spec.Namespace }),
	); err != nil {
		return err
	}
	named := func(name string) *builder.Builder {
		return ctrl.NewControllerManagedBy(mgr).Named(name).WithOptions(requeue.ControllerOptions(c.Concurrency))
	}
	by := func(id func(client.Object) string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []ctrl.Request { return forID(id(obj)) })
	}
	byCluster := handler.EnqueueRequestsFromMapFunc(c.forCluster)
	deleted := builder.WithPredicates(predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetDeletionTimestamp() != nil && hasFinalizer(obj) }))
	purging := builder.WithPredicates(predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.(*infrav1.DeletedTenantRecord).Status.Purging }))
	created := predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }, DeleteFunc: func(event.DeleteEvent) bool { return false }}
	gone := predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }, UpdateFunc: created.UpdateFunc}
	return errors.Join(
		named("retention").
			Watches(&infrav1.NestedCluster{}, by(tenantID)).
			Watches(&infrav1.DeletedTenantRecord{}, by(client.Object.GetName)).
			Watches(&infrav1.DeletedTenant{}, by(client.Object.GetName)).
			Watches(&clusterv1.Cluster{}, byCluster, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			Watches(&controlplanev1.NestedControlPlane{}, byCluster).
			Watches(&controlplanev1.NestedBackup{}, by(backupID), builder.WithPredicates(gone)).
			Watches(&corev1.PersistentVolumeClaim{}, byCluster).
			Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(c.forSecret)).
			Watches(&infrav1.TenantProfile{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []ctrl.Request { return c.forTenants(ctx) })).
			WatchesMetadata(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(c.forNamespace), builder.WithPredicates(created)).
			Complete(reconcile.Func(c.reconcileID)),
		named("retention-purge").For(&infrav1.DeletedTenantRecord{}, purging).
			Watches(&infrav1.NestedCluster{}, by(tenantID), builder.WithPredicates(gone)).
			Complete(reconcile.Func(c.reconcilePurge)),
		named("retention-claims").For(&corev1.PersistentVolumeClaim{}, deleted).Complete(reconcile.Func(c.reconcileClaim)),
		named("retention-control-planes").For(&controlplanev1.NestedControlPlane{}, deleted).Complete(reconcile.Func(c.reconcileControlPlane)),
	)
}

func tenantID(obj client.Object) string { return obj.(*infrav1.NestedCluster).Spec.TenantID }

func backupID(obj client.Object) string { return obj.(*controlplanev1.NestedBackup).Status.TenantID }

func clusterName(obj client.Object) string {
	if _, isCluster := obj.(*clusterv1.Cluster); isCluster {
		return obj.GetName()
	}
	return obj.GetLabels()[clusterv1.ClusterNameLabel]
}

func forID(id string) []ctrl.Request {
	if id == "" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: id}}}
}

func (c *Controller) forTenants(ctx context.Context, options ...client.ListOption) (requests []ctrl.Request) {
	var list infrav1.NestedClusterList
	if err := c.Client.List(ctx, &list, append(options, client.UnsafeDisableDeepCopy)...); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the NestedClusters")
	}
	for i := range list.Items {
		requests = append(requests, forID(list.Items[i].Spec.TenantID)...)
	}
	return requests
}

func (c *Controller) forCluster(ctx context.Context, obj client.Object) []ctrl.Request {
	return c.forTenants(ctx, client.InNamespace(obj.GetNamespace()), client.MatchingFields{clusterIndex: clusterName(obj)})
}

func (c *Controller) forSecret(ctx context.Context, obj client.Object) []ctrl.Request {
	if id := obj.GetLabels()[keys.RetainedFor]; id != "" && obj.GetNamespace() == c.Namespace {
		return forID(id)
	}
	return c.forCluster(ctx, obj)
}

func (c *Controller) forNamespace(ctx context.Context, obj client.Object) (requests []ctrl.Request) {
	var records infrav1.DeletedTenantRecordList
	if err := c.Client.List(ctx, &records, client.MatchingFields{namespaceIndex: obj.GetName()}, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the DeletedTenantRecords")
	}
	for i := range records.Items {
		requests = append(requests, forID(records.Items[i].Name)...)
	}
	return requests
}
