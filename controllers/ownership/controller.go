// Package ownership makes a new Cluster the owner of its NestedCluster and its NestedControlPlane, which wait for that.
// Cluster API does the same, but only in its third reconcile of a Cluster, and it leaves a second between reconciles.
package ownership

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Reconciler reconciles Clusters, and writes only the objects that they name.
type Reconciler struct {
	Client client.Client
	Scope  daemon.Scope
}

// SetupWithManager adds the controller to a manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	naming := handler.EnqueueRequestsFromMapFunc(r.clustersNaming)
	return ctrl.NewControllerManagedBy(mgr).
		Named("ownership").
		For(&clusterv1.Cluster{}).
		Watches(&infrav1.NestedCluster{}, naming).
		Watches(&controlplanev1.NestedControlPlane{}, naming).
		WithOptions(requeue.ControllerOptions(1)).
		Complete(r)
}

func (r *Reconciler) clustersNaming(ctx context.Context, obj client.Object) (requests []ctrl.Request) {
	var clusters clusterv1.ClusterList
	if hasCluster(obj) || r.Client.List(ctx, &clusters, client.InNamespace(obj.GetNamespace()), client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	for i := range clusters.Items {
		if cluster := &clusters.Items[i]; cluster.Spec.InfrastructureRef.Name == obj.GetName() || cluster.Spec.ControlPlaneRef.Name == obj.GetName() {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(cluster)})
		}
	}
	return requests
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cluster := &clusterv1.Cluster{}
	if err := r.Client.Get(ctx, req.NamespacedName, cluster); err != nil || !r.Scope.Has(cluster) || !isNewTenant(cluster) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	// The order is Cluster API's, so no control plane starts before its NestedCluster has an owner.
	owned, err := r.own(ctx, cluster, cluster.Spec.InfrastructureRef.Name, &infrav1.NestedCluster{})
	if owned {
		_, err = r.own(ctx, cluster, cluster.Spec.ControlPlaneRef.Name, &controlplanev1.NestedControlPlane{})
	}
	return requeue.After(0, client.IgnoreNotFound(err))
}

// isNewTenant reports whether Cluster API is about to own a tenant's two objects. Its finalizer shows that it has taken
// up the Cluster, and will delete them in order. The objects of a topology are created with an owner.
func isNewTenant(cluster *clusterv1.Cluster) bool {
	return cluster.Spec.InfrastructureRef.GroupKind() == infrav1.GroupVersion.WithKind("NestedCluster").GroupKind() &&
		cluster.Spec.ControlPlaneRef.GroupKind() == controlplanev1.GroupVersion.WithKind(controlplanev1.NestedControlPlaneKind).GroupKind() &&
		controllerutil.ContainsFinalizer(cluster, clusterv1.ClusterFinalizer) && cluster.Status.Phase == "" &&
		cluster.DeletionTimestamp == nil && !annotations.IsPaused(cluster, cluster) && !cluster.Spec.Topology.IsDefined()
}

// own gives an object that has no Cluster the owner and the label that Cluster API would. It reports whether the object is
// then this Cluster's.
func (r *Reconciler) own(ctx context.Context, cluster *clusterv1.Cluster, name string, obj client.Object) (bool, error) {
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: name}, obj); err != nil {
		return false, err
	}
	if hasCluster(obj) || obj.GetDeletionTimestamp() != nil || !r.Scope.Has(obj) {
		return slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == cluster.UID }), nil
	}
	before := obj.DeepCopyObject().(client.Object)
	obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{clusterv1.ClusterNameLabel: cluster.Name}))
	err := controllerutil.SetOwnerReference(cluster, obj, r.Client.Scheme())
	if err == nil {
		err = ssa.Patch(ctx, r.Client, before, obj)
	}
	return err == nil, err
}

func hasCluster(obj client.Object) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.Kind == clusterv1.ClusterKind })
}
