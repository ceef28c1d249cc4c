// Package lifecycle gives each pod on the virtual node one Cell, and each Cell at most one VM.
//
// The order of writes is what makes it safe to be killed anywhere. A launch is stored before it is made. A VM's key is
// stored before it sees its pod, and from then on the pod is never given another. A Cell goes only after its VM, and
// after the pod has been told.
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
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/fleet"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/gateway"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellrequest"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// Timing is how long the node waits for cells and clouds.
type Timing struct {
	// Retry is the first pause before a launch is tried again. Later ones are longer.
	Retry time.Duration
	// Patience is how long a cell may be silent, or late in stopping its pod, before the node acts without it.
	Patience time.Duration
}

// Reconciler has a Cell's name, which is its pod's UID unless it is warm, for a key.
type Reconciler struct {
	// Client reads from the cache, and Live does not.
	Client  client.Client
	Live    client.Reader
	Events  events.EventRecorder
	Fleet   *fleet.Fleet
	Gateway *gateway.Gateway
	// NodeCA is what a VM verifies the node with, in PEM.
	NodeCA string
	Timing Timing

	started time.Time
	// launches paces the tries of one Cell, and boots the VMs of one pod or pool.
	launches, boots *flowcontrol.Backoff
	// finished has the retirement of each Cell whose pod has finished.
	finished sync.Map
	// claiming has the warm Cells that pods are taking now.
	claiming sync.Map
	charging turns
}

// SetupWithManager also has the reconciler look at each Cell that is named on changed.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, changed <-chan event.TypedGenericEvent[string]) error {
	r.started = time.Now()
	r.launches, r.boots = flowcontrol.NewBackOff(r.Timing.Retry, 16*r.Timing.Retry), flowcontrol.NewBackOff(r.Timing.Retry, 512*r.Timing.Retry)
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

// reconcile and its steps return how long to wait before looking again, or zero to wait for a change.
func (r *Reconciler) reconcile(ctx context.Context, name string) (time.Duration, error) {
	pod, err := index.Pod(ctx, r.Client, name)
	if err != nil {
		return 0, err
	}
	cell := &infrav1.Cell{}
	if err = r.Client.Get(ctx, client.ObjectKey{Name: name}, cell); apierrors.IsNotFound(err) && pod != nil && !settled(pod) {
		// What is done to a pod that has no Cell cannot be undone.
		err = r.Live.Get(ctx, client.ObjectKey{Name: name}, cell)
	}
	if apierrors.IsNotFound(err) {
		r.Fleet.Release(name)
		return r.withoutCell(ctx, name, pod)
	} else if err != nil {
		return 0, err
	}
	if cell.Spec.Warm != nil {
		return r.keepWarm(ctx, cell)
	}
	if pod == nil || cell.DeletionTimestamp != nil {
		if pod, err = r.livePod(ctx, cell.Spec.Pod); err != nil {
			return 0, err
		}
	}
	if cell.DeletionTimestamp != nil {
		return r.finish(ctx, cell, pod)
	}
	return r.withCell(ctx, cell, pod)
}

func settled(pod *corev1.Pod) bool { return podspec.Finished(pod) && pod.DeletionTimestamp == nil }

// livePod returns nil for a pod that is gone.
func (r *Reconciler) livePod(ctx context.Context, ref infrav1.CellPod) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := r.Live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, pod); err != nil || pod.UID != ref.UID {
		return nil, client.IgnoreNotFound(err)
	}
	return pod, nil
}

func (r *Reconciler) withoutCell(ctx context.Context, name string, cached *corev1.Pod) (time.Duration, error) {
	r.launches.DeleteEntry(name)
	r.finished.Delete(name)
	if cached == nil || settled(cached) {
		r.boots.DeleteEntry(name)
		return 0, nil
	}
	// A stale pod could be one that has already run.
	ref := infrav1.CellPod{Namespace: cached.Namespace, Name: cached.Name, UID: cached.UID}
	pod, err := r.livePod(ctx, ref)
	switch {
	case pod == nil:
		return 0, err
	case pod.ResourceVersion != cached.ResourceVersion:
		return 0, nil // Its event brings us back.
	case pod.DeletionTimestamp != nil:
		return 0, r.removePod(ctx, pod)
	case pod.Status.StartTime != nil:
		return 0, r.fail(ctx, pod, reasonLost, "The record of the pod's VM was removed.")
	case r.boots.IsInBackOffSinceUpdate(name, time.Now()):
		return max(r.Timing.Retry, r.boots.Get(name)/4), nil
	}
	asked, err := cellrequest.Read(pod.Annotations, &pod.Spec)
	if err = cmp.Or(cellrequest.Check(pod), cellrequest.CheckIntent(pod), err); err != nil {
		return 0, r.hold(ctx, pod, reasonUnsupported, err.Error())
	}
	className := cmp.Or(asked.Class, infrav1.DefaultCellClass)
	class, err := r.class(ctx, className)
	if err != nil {
		return 0, err
	}
	if class == nil {
		return 10 * r.Timing.Retry, r.hold(ctx, pod, reasonNoClass, fmt.Sprintf("There is no CellClass %q.", className))
	}
	return 0, r.create(ctx, ref, className)
}

// class returns nil for a class that is gone or going.
func (r *Reconciler) class(ctx context.Context, name string) (*infrav1.CellClass, error) {
	class := &infrav1.CellClass{}
	if err := r.Client.Get(ctx, client.ObjectKey{Name: name}, class); err != nil || class.DeletionTimestamp != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return class, nil
}

func (r *Reconciler) create(ctx context.Context, pod infrav1.CellPod, class string) error {
	// The namespace says whose the pod is. Anyone who may create a pod could write the pod's own label.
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
