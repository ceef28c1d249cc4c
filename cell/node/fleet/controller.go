package fleet

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/budget"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/pool"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// Ready is the type of a CellClass's condition.
const Ready = "Ready"

// SetupWithManager starts the controller that polls each CellClass's cloud.
func (f *Fleet) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&infrav1.CellClass{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&infrav1.Cell{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, cell client.Object) []ctrl.Request {
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: cell.(*infrav1.Cell).Spec.Class}}}
		})).
		WatchesMetadata(index.Metadata(podspec.Secret), handler.EnqueueRequestsFromMapFunc(f.classesUsingSecret)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 32}).
		Complete(f)
}

func (f *Fleet) classesUsingSecret(ctx context.Context, secret client.Object) (requests []ctrl.Request) {
	var classes infrav1.CellClassList
	if secret.GetNamespace() != f.Namespace || f.Client.List(ctx, &classes) != nil {
		return nil
	}
	for _, class := range classes.Items {
		if class.Spec.CredentialsSecret() == secret.GetName() {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Name: class.Name}})
		}
	}
	return requests
}

// Reconcile implements reconcile.Reconciler.
func (f *Fleet) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	class := &infrav1.CellClass{}
	if err := f.Client.Get(ctx, req.NamespacedName, class); err != nil {
		if apierrors.IsNotFound(err) {
			f.forget(req.Name)
		}
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	// The cloud is polled at most once in a BusyPeriod, however many Cells change.
	c := f.Class(class.Name)
	if wait := f.Timing.BusyPeriod - f.Clock.Since(c.lastPoll); wait > 0 {
		return ctrl.Result{RequeueAfter: wait}, nil
	}
	result, pollErr := f.poll(ctx, class)
	c.lastPoll = f.Clock.Now()

	// The finalizer is added only after a successful listing. A class that never worked has nothing in the cloud, and
	// must stay deletable.
	before := class.DeepCopy()
	if result.empty && controllerutil.RemoveFinalizer(class, keys.CellFinalizer) ||
		result.listed && class.DeletionTimestamp == nil && controllerutil.AddFinalizer(class, keys.CellFinalizer) {
		if err := f.Client.Patch(ctx, class, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil || result.empty {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
	}
	if err := f.updateStatus(ctx, class, pollErr); apierrors.IsConflict(err) {
		return ctrl.Result{RequeueAfter: f.Timing.BusyPeriod}, nil
	} else if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	switch {
	case pollErr != nil:
		return ctrl.Result{RequeueAfter: min(5*f.Timing.BusyPeriod, f.Timing.IdlePeriod)}, nil
	case result.busy || class.DeletionTimestamp != nil:
		return ctrl.Result{RequeueAfter: f.Timing.BusyPeriod}, nil
	}
	return ctrl.Result{RequeueAfter: f.Timing.IdlePeriod}, nil
}

func (f *Fleet) updateStatus(ctx context.Context, class *infrav1.CellClass, pollErr error) error {
	cells, err := index.Cells(ctx, f.Client, class.Name)
	if err != nil {
		return err
	}
	f.Class(class.Name).updateMetrics(class.Name, cells, f.Clock.Now())

	before := class.DeepCopy()
	count, hourly := budget.Usage(cells)
	class.Status.Cells, class.Status.HourlyCost = int32(count), hourly.Dollars()
	class.Status.Warm = 0
	for i := range cells {
		if cells[i].Status.State == infrav1.CellWarm && pool.Unclaimed(&cells[i]) {
			class.Status.Warm++
		}
	}
	ready := metav1.Condition{Type: Ready, Status: metav1.ConditionTrue, Reason: Ready, ObservedGeneration: class.Generation}
	if pollErr != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "CloudError", pollErr.Error()
	} else if class.DeletionTimestamp != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "Deleting", "waiting for the class's VMs and firewall rules to go"
	}
	meta.SetStatusCondition(&class.Status.Conditions, ready)
	if equality.Semantic.DeepEqual(class.Status, before.Status) {
		return nil
	}
	return f.Client.Status().Update(ctx, class)
}

func (f *Fleet) forget(class string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.classes, class)
	forgetMetrics(class)
}
