package controllers

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func (r *controlPlaneReconciler) setup(mgr ctrl.Manager) error {
	b := ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.NestedControlPlane{}).
		Owns(&corev1.Service{}).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.forSecret)).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(forCluster), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(r.controller())
	for _, k := range kinds {
		b = b.Owns(k.object())
	}
	return b.Complete(r)
}

func forCluster(_ context.Context, obj client.Object) []ctrl.Request {
	cluster, ok := obj.(*clusterv1.Cluster)
	if !ok || cluster.Spec.ControlPlaneRef.Kind != v1alpha1.NestedControlPlaneKind {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Spec.ControlPlaneRef.Name}}}
}

// forSecret goes by label, as the CAs that users bring have no owner. Every API server trusts the serving CA.
func (r *controlPlaneReconciler) forSecret(ctx context.Context, secret client.Object) []ctrl.Request {
	if client.ObjectKeyFromObject(secret) == r.servingAuthority() {
		return r.forAll(ctx)
	}
	cluster := &clusterv1.Cluster{}
	key := client.ObjectKey{Namespace: secret.GetNamespace(), Name: secret.GetLabels()[clusterv1.ClusterNameLabel]}
	if r.Client.Get(ctx, key, cluster) != nil {
		return nil // When the Cluster appears, that is an event of its own.
	}
	return forCluster(ctx, cluster)
}

func (r *controlPlaneReconciler) forAll(ctx context.Context) []ctrl.Request {
	list := &v1alpha1.NestedControlPlaneList{}
	if err := r.Client.List(ctx, list); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the control planes that trust the serving CA")
	}
	requests := make([]ctrl.Request, len(list.Items))
	for i := range list.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&list.Items[i])
	}
	return requests
}

func (r *controlPlaneReconciler) servingAuthority() client.ObjectKey {
	return client.ObjectKey{Namespace: r.OwnNamespace, Name: names.ServingAuthority}
}
