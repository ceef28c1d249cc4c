package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// batchDelay gathers the changes of a pool's members into one reconcile. It also lets a claimer's first requests finish
// before the replacement starts.
const batchDelay = time.Second

// Reconciler keeps a TenantPool's unclaimed members at its size, and deletes those of a pool that is gone.
type Reconciler struct {
	reconciler.Base
}

// SetupWithManager adds the controller to a manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]
	enqueue := func(obj client.Object, q queue) {
		if pool := obj.GetLabels()[keys.Pool]; pool != "" {
			q.AddAfter(ctrl.Request{NamespacedName: client.ObjectKey{Namespace: obj.GetNamespace(), Name: pool}}, batchDelay)
		}
	}
	forPool := handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { enqueue(e.Object, q) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { enqueue(e.ObjectOld, q) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { enqueue(e.Object, q) },
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.TenantPool{}).
		Watches(&v1alpha1.NestedControlPlane{}, forPool).
		Watches(&infrav1.NestedCluster{}, forPool).
		Watches(&clusterv1.Cluster{}, forPool).
		WithOptions(requeue.ControllerOptions(r.Concurrency)).
		Complete(r)
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	// A pool that is gone has the size 0.
	pool := &v1alpha1.TenantPool{}
	if err := r.Get(ctx, req.NamespacedName, pool); client.IgnoreNotFound(err) != nil || (exists(pool) && !r.Scope.Has(pool)) {
		return ctrl.Result{}, err
	}
	t, err := templateOf(pool)
	if err != nil {
		return ctrl.Result{}, err
	}
	p, err := r.plan(ctx, r.Client, req.NamespacedName, t)
	if err == nil && p.hasWork() {
		// The cache may lack the members that the last reconcile created.
		p, err = r.plan(ctx, liveLister{r.Writer}, req.NamespacedName, t)
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	err = r.carryOut(ctx, p, t)
	if !exists(pool) || requeue.IsStale(err) {
		return requeue.After(0, err)
	}
	var recheck time.Duration
	if len(p.starting) > 0 {
		// No event says that a member has been unready for too long.
		recheck = time.Minute
	}
	return requeue.After(recheck, errors.Join(err, r.report(ctx, pool, p, err)))
}

func (r *Reconciler) plan(ctx context.Context, from client.Reader, key client.ObjectKey, t template) (plan, error) {
	members, err := listUnclaimed(ctx, from, key)
	members = slices.DeleteFunc(members, func(m *member) bool { return !r.Scope.Has(&m.cp) })
	size := int(t.pool.Spec.Size)
	if deleting(t.pool) {
		size = 0
	}
	return planFor(members, t, size, r.Clock.Now()), err
}

func (r *Reconciler) carryOut(ctx context.Context, p plan, t template) error {
	w := memberWriter{r.Base}
	var errs []error
	for _, m := range p.discard {
		errs = append(errs, client.IgnoreNotFound(w.discard(ctx, m)))
	}
	for _, m := range p.starting {
		errs = append(errs, w.complete(ctx, m, t.Profile))
	}
	for range p.create {
		if _, err := w.create(ctx, t.unclaimed(memberName(t.pool.Name, string(uuid.NewUUID()))), t.Profile); err != nil {
			return errors.Join(append(errs, err)...)
		}
	}
	return errors.Join(errs...)
}

func (r *Reconciler) report(ctx context.Context, pool *v1alpha1.TenantPool, p plan, failure error) error {
	before, problem := pool.DeepCopy(), health.FromError(failure)
	pool.Status.ObservedGeneration, pool.Status.Ready = pool.Generation, int32(len(p.ready))
	if failure == nil && pool.Status.Ready < pool.Spec.Size {
		problem = health.Problem{Reason: v1alpha1.StartingReason, Message: fmt.Sprintf("%d of %d tenants are ready", pool.Status.Ready, pool.Spec.Size)}
		if len(p.starting) > 0 {
			problem.Message += ". " + p.starting[0].whyNotReady()
		} else if p.create == 0 {
			problem.Message += ". New ones wait until those that they replace are gone"
		}
	}
	health.SetCondition(pool, v1alpha1.ReadyCondition, problem)
	return r.PatchStatus(ctx, before, pool)
}

// liveLister lists from the API server. It gets single objects from there only if the cache lacks them.
type liveLister struct {
	ssa.Writer
}

func (l liveLister) Get(ctx context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	return l.Writer.Get(ctx, key, obj)
}

func (l liveLister) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return l.Live.List(ctx, list, opts...)
}
