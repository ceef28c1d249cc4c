// Package lifecycle gives each pod on the virtual node one Cell, and each Cell at most one VM.
//
// The order of its writes makes it safe to kill at any point:
//
//   - A launch is stored in the Cell before the cloud is called.
//   - A VM's key is stored before the VM sees its pod. From then on the pod never gets another VM.
//   - A Cell's finalizer is removed only after its VM is gone and the pod's status says so.
package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/budget"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/fleet"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/gateway"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellrequest"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// Timing holds the Reconciler's timeouts.
type Timing struct {
	// Retry is the first pause before a launch is tried again. Later ones are longer.
	Retry time.Duration
	// CellTimeout is how long a cell may be disconnected, or late in stopping its pod, before the Reconciler acts
	// without it.
	CellTimeout time.Duration
}

// Reconciler reconciles a pod and its Cell together. Its key is the Cell's name, which is the pod's UID unless the Cell
// is warm.
type Reconciler struct {
	// Client reads from the cache, and Live does not.
	Client  client.Client
	Live    client.Reader
	Events  events.EventRecorder
	Fleet   *fleet.Fleet
	Budget  *budget.Tracker
	Gateway *gateway.Gateway
	// NodeCA is the PEM certificate with which a VM verifies the cell node.
	NodeCA string
	Timing Timing
	Clock  clock.Clock

	started time.Time
	// launchBackoff spaces the launch attempts of one Cell. bootBackoff spaces the VMs of one pod or pool.
	launchBackoff, bootBackoff *flowcontrol.Backoff
	// finished maps the name of each Cell whose pod has finished to its *logSaving.
	finished sync.Map
	// claiming holds the names of the warm Cells that are being claimed.
	claiming  sync.Map
	costLocks tenantLocks
}

// SetupWithManager starts the controller. It also reconciles each Cell whose name is sent on changed.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, changed <-chan event.TypedGenericEvent[string]) error {
	r.started = r.Clock.Now()
	r.launchBackoff = flowcontrol.NewBackOff(r.Timing.Retry, 16*r.Timing.Retry)
	r.bootBackoff = flowcontrol.NewBackOff(r.Timing.Retry, 512*r.Timing.Retry)
	r.launchBackoff.Clock, r.bootBackoff.Clock = r.Clock, r.Clock
	return ctrl.NewControllerManagedBy(mgr).
		For(&infrav1.Cell{}).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, pod client.Object) []ctrl.Request {
			return []ctrl.Request{key(string(pod.GetUID()))}
		})).
		Watches(&infrav1.CellClass{}, handler.EnqueueRequestsFromMapFunc(r.cellsOf), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(source.TypedChannel(changed, handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, cell string) []ctrl.Request {
			return []ctrl.Request{key(cell)}
		}))).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 128,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](10*time.Millisecond, 16*r.Timing.Retry),
		}).
		Complete(r)
}

func key(cell string) ctrl.Request { return ctrl.Request{NamespacedName: client.ObjectKey{Name: cell}} }

func (r *Reconciler) cellsOf(ctx context.Context, class client.Object) (requests []ctrl.Request) {
	cells, _ := index.Cells(ctx, r.Client, class.GetName()) // The cache fails only as it stops.
	for i := range cells {
		requests = append(requests, key(cells[i].Name))
	}
	return requests
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	wait, err := r.reconcile(ctx, req.Name)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return ctrl.Result{RequeueAfter: r.Timing.Retry / 10}, nil
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: wait}, nil
}

// reconcile and the functions that it calls return the time until the next reconcile, or zero to wait for a change.
func (r *Reconciler) reconcile(ctx context.Context, name string) (time.Duration, error) {
	pod, err := index.Pod(ctx, r.Client, name)
	if err != nil {
		return 0, err
	}
	cell := &infrav1.Cell{}
	if err = r.Client.Get(ctx, client.ObjectKey{Name: name}, cell); apierrors.IsNotFound(err) && pod != nil && !needsNoCell(pod) {
		// Confirm with a live read, because failing or removing a pod that has no Cell cannot be undone.
		err = r.Live.Get(ctx, client.ObjectKey{Name: name}, cell)
	}
	if apierrors.IsNotFound(err) {
		r.Budget.Release(name)
		return r.reconcilePodWithoutCell(ctx, name, pod)
	} else if err != nil {
		return 0, err
	}
	if cell.Spec.Warm != nil {
		return r.reconcileWarmCell(ctx, cell)
	}
	if pod == nil || cell.DeletionTimestamp != nil {
		if pod, err = r.livePod(ctx, cell.Spec.Pod); err != nil {
			return 0, err
		}
	}
	if cell.DeletionTimestamp != nil {
		return r.reconcileDelete(ctx, cell, pod)
	}
	return r.reconcilePodCell(ctx, cell, pod)
}

func needsNoCell(pod *corev1.Pod) bool { return podspec.Finished(pod) && pod.DeletionTimestamp == nil }

// livePod returns nil for a pod that is gone.
func (r *Reconciler) livePod(ctx context.Context, ref infrav1.CellPod) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := r.Live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, pod); err != nil || pod.UID != ref.UID {
		return nil, client.IgnoreNotFound(err)
	}
	return pod, nil
}

func (r *Reconciler) reconcilePodWithoutCell(ctx context.Context, name string, cached *corev1.Pod) (time.Duration, error) {
	r.launchBackoff.DeleteEntry(name)
	r.finished.Delete(name)
	if cached == nil || needsNoCell(cached) {
		r.bootBackoff.DeleteEntry(name)
		return 0, nil
	}
	// Read the pod live, because the cached one may not show that it has already run.
	ref := infrav1.CellPod{Namespace: cached.Namespace, Name: cached.Name, UID: cached.UID}
	pod, err := r.livePod(ctx, ref)
	switch {
	case pod == nil:
		return 0, err
	case pod.ResourceVersion != cached.ResourceVersion:
		return 0, nil // The cache's update triggers another reconcile.
	case pod.DeletionTimestamp != nil:
		return 0, r.removePod(ctx, pod)
	case pod.Status.StartTime != nil:
		return 0, r.markFailed(ctx, pod, reasonLost, "The record of the pod's VM was removed.")
	case r.bootBackoff.IsInBackOffSinceUpdate(name, r.Clock.Now()):
		return max(r.Timing.Retry, r.bootBackoff.Get(name)/4), nil
	}
	request, err := cellrequest.Read(pod.Annotations, &pod.Spec)
	if err = cmp.Or(cellrequest.Check(pod), cellrequest.CheckIntent(pod), err); err != nil {
		return 0, r.markWaiting(ctx, pod, reasonUnsupported, err.Error())
	}
	className := cmp.Or(request.Class, infrav1.DefaultCellClass)
	class, err := r.class(ctx, className)
	if err != nil {
		return 0, err
	}
	if class == nil {
		return 10 * r.Timing.Retry, r.markWaiting(ctx, pod, reasonNoClass, fmt.Sprintf("There is no CellClass %q.", className))
	}
	return 0, r.createCell(ctx, ref, className)
}

// class returns nil for a class that does not exist or is being deleted.
func (r *Reconciler) class(ctx context.Context, name string) (*infrav1.CellClass, error) {
	class := &infrav1.CellClass{}
	if err := r.Client.Get(ctx, client.ObjectKey{Name: name}, class); err != nil || class.DeletionTimestamp != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return class, nil
}

func (r *Reconciler) createCell(ctx context.Context, pod infrav1.CellPod, class string) error {
	// The tenant comes from the namespace's label, because anyone who may create a pod can set the pod's labels.
	var namespace corev1.Namespace
	if err := r.Client.Get(ctx, client.ObjectKey{Name: pod.Namespace}, &namespace); err != nil {
		return err
	}
	cell := &infrav1.Cell{
		ObjectMeta: metav1.ObjectMeta{Name: string(pod.UID), Finalizers: []string{keys.CellFinalizer}},
		Spec:       infrav1.CellSpec{Class: class, Pod: pod, TenantID: namespace.Labels[keys.Tenant]},
	}
	if id := cell.Spec.TenantID; id != "" {
		cell.Labels = map[string]string{keys.Tenant: id}
		var err error
		if cell.Spec.Tenant, err = index.Tenant(ctx, r.Client, id); err != nil {
			return err
		}
	}
	return client.IgnoreAlreadyExists(r.Client.Create(ctx, cell))
}
