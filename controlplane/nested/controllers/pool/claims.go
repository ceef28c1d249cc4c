package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// The indexes of claims.
const (
	// byTenant has the names of the Clusters that concern a claim.
	byTenant = "tenant"
	// byPool has the pool of a claim that has no tenant yet.
	byPool = "pool"
)

// ClaimReconciler gives a TenantClaim its tenant, and deletes either when the other is deleted.
type ClaimReconciler struct {
	reconciler.Base
}

// SetupWithManager adds the controller to a manager.
func (r *ClaimReconciler) SetupWithManager(mgr ctrl.Manager) error {
	index := func(name string, values func(*v1alpha1.TenantClaim) []string) error {
		return mgr.GetFieldIndexer().IndexField(context.Background(), &v1alpha1.TenantClaim{}, name, func(obj client.Object) []string {
			return values(obj.(*v1alpha1.TenantClaim))
		})
	}
	return errors.Join(
		index(byTenant, func(c *v1alpha1.TenantClaim) []string {
			return []string{c.Name, cmp.Or(c.Spec.ClusterName, c.Status.Reserved)}
		}),
		index(byPool, func(c *v1alpha1.TenantClaim) []string {
			if c.Spec.ClusterName != "" {
				return nil
			}
			return []string{c.Spec.Pool}
		}),
		ctrl.NewControllerManagedBy(mgr).
			For(&v1alpha1.TenantClaim{}).
			Watches(&v1alpha1.TenantPool{}, r.enqueue(byPool), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			Watches(&v1alpha1.NestedControlPlane{}, r.enqueue(byTenant)).
			Watches(&infrav1.NestedCluster{}, r.enqueue(byTenant)).
			Watches(&clusterv1.Cluster{}, r.enqueue(byTenant)).
			WithOptions(requeue.ControllerOptions(r.Concurrency)).
			Complete(r),
	)
}

// enqueue enqueues the claims that have the object's name in an index.
func (r *ClaimReconciler) enqueue(index string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) (requests []ctrl.Request) {
		var claims v1alpha1.TenantClaimList
		if r.Client.List(ctx, &claims, client.InNamespace(obj.GetNamespace()), client.MatchingFields{index: obj.GetName()}) != nil {
			return nil
		}
		for i := range claims.Items {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&claims.Items[i])})
		}
		return requests
	})
}

// Reconcile implements reconcile.Reconciler.
func (r *ClaimReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	claim := &v1alpha1.TenantClaim{}
	if err := r.Client.Get(ctx, req.NamespacedName, claim); err != nil || !r.Scope.Has(claim) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	m, err := r.cachedTenant(ctx, claim)
	if m == nil && err == nil {
		claim = &v1alpha1.TenantClaim{}
		if err := r.Live.Get(ctx, req.NamespacedName, claim); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		m, err = r.advance(ctx, claim)
	}
	if m != nil && err == nil {
		err = r.copyProtection(ctx, claim, m)
	}
	if requeue.IsStale(err) || (m == nil && err == nil) {
		return requeue.After(0, err)
	}
	before, problem := claim.DeepCopy(), health.FromError(err)
	if err == nil && !m.ready() {
		problem = health.Problem{Reason: v1alpha1.TenantNotReadyReason, Message: m.whyNotReady()}
	}
	if health.IsWait(err) {
		err = nil
	}
	claim.Status.ObservedGeneration = claim.Generation
	health.SetCondition(claim, v1alpha1.ReadyCondition, problem)
	return requeue.After(0, errors.Join(err, r.PatchStatus(ctx, before, claim)))
}

// cachedTenant returns the claim's tenant if the cache shows that there is nothing to do but report on it.
func (r *ClaimReconciler) cachedTenant(ctx context.Context, claim *v1alpha1.TenantClaim) (*member, error) {
	if !claim.Bound() || deleting(claim) || !controllerutil.ContainsFinalizer(claim, keys.ClaimFinalizer) {
		return nil, nil
	}
	m, err := readMember(ctx, r.Client, client.ObjectKey{Namespace: claim.Namespace, Name: claim.Spec.ClusterName})
	if err != nil || !m.whole() || deleting(&m.cluster) || m.foreignTo(claim) {
		return nil, err
	}
	return m, nil
}

// advance acts on a claim that was read from the API server. It returns the claim's tenant, or nothing if the claim is gone.
func (r *ClaimReconciler) advance(ctx context.Context, claim *v1alpha1.TenantClaim) (*member, error) {
	if deleting(claim) {
		return nil, r.finalize(ctx, claim)
	}
	before := claim.DeepCopy()
	controllerutil.AddFinalizer(claim, keys.ClaimFinalizer)
	if err := ssa.Patch(ctx, r.Client, before, claim); err != nil {
		return nil, err
	}
	if claim.Spec.ClusterName == "" {
		return r.bind(ctx, claim)
	}
	return r.follow(ctx, claim)
}

// follow checks the tenant that a claim names, and deletes the claim when that tenant is deleted.
func (r *ClaimReconciler) follow(ctx context.Context, claim *v1alpha1.TenantClaim) (*member, error) {
	name := claim.Spec.ClusterName
	m, err := r.readLive(ctx, claim, name)
	switch {
	case err != nil:
		return nil, err
	case m.foreignTo(claim):
		return nil, cmp.Or(r.reserve(ctx, claim, ""), r.copyProtection(ctx, claim, &member{}),
			health.Wait(v1alpha1.ClaimRefusedReason, "The tenant "+name+" is not labelled as this claim's, and is left alone"))
	case claim.Bound() && (!exists(&m.cluster) || deleting(&m.cluster)):
		if err := r.copyProtection(ctx, claim, &member{}); err != nil {
			return nil, err
		}
		return nil, r.Delete(ctx, claim)
	case claim.Bound():
		return m, nil
	case !m.whole():
		return nil, health.Wait(v1alpha1.WaitingForClusterReason, "Waiting for the Cluster "+name+", which spec.clusterName names")
	}
	if err := r.checkName(ctx, claim); err != nil {
		return nil, err
	}
	return m, r.reserve(ctx, claim, name)
}

// finalize deletes a deleted claim's tenant, and lets the claim go when that is gone.
func (r *ClaimReconciler) finalize(ctx context.Context, claim *v1alpha1.TenantClaim) error {
	if name := cmp.Or(claim.Spec.ClusterName, claim.Status.Reserved); name != "" {
		m, err := r.readLive(ctx, claim, name)
		if err != nil {
			return err
		}
		w, named := memberWriter{r.Base}, claim.Spec.ClusterName != ""
		switch own := claim.Bound() || m.takenBy(claim) || (named && exists(&m.cp)); {
		case own && !m.foreignTo(claim) && slices.ContainsFunc(m.parts(), exists):
			return cmp.Or(w.remove(ctx, m), health.Wait(clusterv1.DeletingReason, "Waiting for the Cluster "+name+" to be gone"))
		case !named && m.available():
			// A write that binds it may still be on its way.
			if err := w.markDiscarded(ctx, m); err != nil {
				return err
			}
		}
	}
	before := claim.DeepCopy()
	controllerutil.RemoveFinalizer(claim, keys.ClaimFinalizer)
	return client.IgnoreNotFound(ssa.Patch(ctx, r.Client, before, claim))
}

// copyProtection has the super cluster refuse to delete the claim of a protected tenant.
func (r *ClaimReconciler) copyProtection(ctx context.Context, claim *v1alpha1.TenantClaim, m *member) error {
	before, protected := claim.DeepCopy(), m.cp.Spec.Lifetime.DeletionProtection || metav1.HasAnnotation(m.cluster.ObjectMeta, keys.Protected)
	if value, has := claim.Annotations[keys.Protected]; protected && !has {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, keys.Protected, scope.ByControlPlane)
	} else if !protected && value == scope.ByControlPlane {
		delete(claim.Annotations, keys.Protected)
	}
	return ssa.Patch(ctx, r.Client, before, claim)
}

func (r *ClaimReconciler) readLive(ctx context.Context, claim *v1alpha1.TenantClaim, name string) (*member, error) {
	return readMember(ctx, r.Live, client.ObjectKey{Namespace: claim.Namespace, Name: name})
}
