package retention

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
)

// reconcileClaim removes the finalizer from a deleted claim of etcd, unless the claim is part of a tenant's deletion
// that has not been recorded yet.
func (c *Controller) reconcileClaim(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	claim, err := find[corev1.PersistentVolumeClaim](ctx, c.Live, request.NamespacedName)
	if claim == nil || claim.DeletionTimestamp == nil || !hasFinalizer(claim) {
		return ctrl.Result{}, err
	}
	var namespace corev1.Namespace
	if err := c.Live.Get(ctx, client.ObjectKey{Name: claim.Namespace}, &namespace); err != nil {
		return ctrl.Result{}, err
	}
	cluster, unrecorded, err := c.clusterOf(ctx, claim)
	if err != nil || (unrecorded && (namespace.DeletionTimestamp != nil || cluster == nil || cluster.DeletionTimestamp != nil)) {
		return requeue.After(shortRecheck, err)
	}
	return requeue.After(0, c.removeFinalizer(ctx, claim))
}

// reconcileControlPlane removes the finalizer from a deleted control plane for which no record will be written.
func (c *Controller) reconcileControlPlane(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	cp, err := find[controlplanev1.NestedControlPlane](ctx, c.Live, request.NamespacedName)
	if cp == nil || cp.DeletionTimestamp == nil || !hasFinalizer(cp) {
		return ctrl.Result{}, err
	}
	cluster, unrecorded, err := c.clusterOf(ctx, cp)
	if err != nil || !retained.Ending(cp, cluster) || (unrecorded && (cluster == nil || retained.Uses(cluster, cp))) {
		return requeue.After(longRecheck, err)
	}
	return requeue.After(0, c.removeFinalizer(ctx, cp))
}

// clusterOf returns the Cluster that an object is labelled with, or nil, and whether its deletion would still be recorded.
func (c *Controller) clusterOf(ctx context.Context, obj client.Object) (*clusterv1.Cluster, bool, error) {
	name := obj.GetLabels()[clusterv1.ClusterNameLabel]
	if name == "" {
		return nil, false, nil
	}
	var list infrav1.NestedClusterList
	if err := c.Live.List(ctx, &list, ofCluster(obj)...); err != nil {
		return nil, false, err
	}
	cluster, err := find[clusterv1.Cluster](ctx, c.Live, client.ObjectKey{Namespace: obj.GetNamespace(), Name: name})
	return cluster, slices.ContainsFunc(list.Items, func(nc infrav1.NestedCluster) bool {
		return hasFinalizer(&nc) && (cluster == nil || retained.Uses(cluster, &nc))
	}), err
}

// addFinalizer adds the retention finalizer, unless the object is being deleted. Cluster API's helper takes no
// optimistic lock, and could drop a finalizer that another controller has just added.
func (c *Controller) addFinalizer(ctx context.Context, obj client.Object) error {
	if obj.GetDeletionTimestamp() != nil || hasFinalizer(obj) {
		return nil
	}
	before := obj.DeepCopyObject().(client.Object)
	controllerutil.AddFinalizer(obj, keys.RetentionFinalizer)
	return c.patch(ctx, before, obj)
}

// removeFinalizer removes the retention finalizer, and in the same write sets the given annotations to "true".
func (c *Controller) removeFinalizer(ctx context.Context, obj client.Object, annotate ...string) error {
	before := obj.DeepCopyObject().(client.Object)
	controllerutil.RemoveFinalizer(obj, keys.RetentionFinalizer)
	for _, key := range annotate {
		obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{key: "true"}))
	}
	return c.patch(ctx, before, obj)
}

func hasFinalizer(obj client.Object) bool {
	return controllerutil.ContainsFinalizer(obj, keys.RetentionFinalizer)
}
