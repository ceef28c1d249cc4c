// Package lifetime deletes a tenant's Cluster when spec.lifetime.ttlSeconds has passed.
package lifetime

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/enqueue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/lookup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
)

// annotationPoll is how often an expired control plane is checked for the annotations that its deletion waits for.
const annotationPoll = time.Second

// Reconciler owns a NestedControlPlane's status.expiresAt.
type Reconciler struct {
	reconciler.Base
}

// SetupWithManager adds the controller to a manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		Named("nestedcontrolplane-lifetime").
		For(&v1alpha1.NestedControlPlane{}).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(enqueue.ForCluster), builder.WithPredicates(enqueue.IgnoreStatusChanges)).
		WithOptions(requeue.ControllerOptions(r.Concurrency)).
		Complete(r)
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	now := r.Clock.Now()
	cp, cluster, err := lookup.RunningControlPlane(ctx, r.Base, r.Client, req.NamespacedName)
	if cp != nil && expired(cp, now) {
		// The TTL may have been extended a moment ago.
		cp, cluster, err = lookup.RunningControlPlane(ctx, r.Base, r.Live, req.NamespacedName)
	}
	if cp == nil {
		return ctrl.Result{}, err
	}
	before, end := cp.DeepCopy(), cp.ExpiresAt()
	cp.Status.ExpiresAt = metav1.NewTime(end)
	if err := r.PatchStatus(ctx, before, cp); err != nil || end.IsZero() {
		return requeue.After(0, err)
	}
	if now.Before(end) {
		// One long delay would miss a step of the wall clock, so the timer caps it.
		timer := reconciler.NewTimer(now)
		timer.RecheckAt(end)
		return ctrl.Result{RequeueAfter: timer.Delay()}, nil
	}
	return r.deleteCluster(ctx, cp, cluster)
}

// deleteCluster deletes an expired Cluster, once the main controller has lifted its deletion protection and marked the
// volumes that are to be retained.
func (r *Reconciler) deleteCluster(ctx context.Context, cp *v1alpha1.NestedControlPlane, cluster *clusterv1.Cluster) (ctrl.Result, error) {
	if cluster.DeletionTimestamp != nil {
		return ctrl.Result{}, nil
	}
	nested, err := lookup.NestedCluster(ctx, r.Client, cluster)
	if err != nil {
		return ctrl.Result{}, err
	}
	if cluster.Annotations[keys.Protected] == scope.ByControlPlane || !volumesGuarded(cp, nested) {
		return ctrl.Result{RequeueAfter: annotationPoll}, nil
	}
	r.Events.Eventf(cp, nil, corev1.EventTypeNormal, "Expired", "Delete", "The time to live is over: deleting the Cluster %s", cluster.Name)
	err = r.Delete(ctx, cluster)
	if err != nil {
		r.Events.Eventf(cp, nil, corev1.EventTypeWarning, v1alpha1.ReconcileFailedReason, "Delete", "The expired Cluster cannot be deleted: %v", err)
	}
	return requeue.After(0, err)
}

// volumesGuarded reports whether the main controller has told the NestedCluster to retain its volumes, if that is wanted.
func volumesGuarded(cp *v1alpha1.NestedControlPlane, nested *infrav1.NestedCluster) bool {
	retains := cp.Spec.Lifetime.Volumes == v1alpha1.RetainPolicy && !metav1.HasAnnotation(cp.ObjectMeta, keys.Recorded)
	return !retains || nested == nil || metav1.HasAnnotation(nested.ObjectMeta, keys.RetainVolumes)
}

func expired(cp *v1alpha1.NestedControlPlane, now time.Time) bool {
	end := cp.ExpiresAt()
	return !end.IsZero() && !now.Before(end)
}
