// Package target reports whether each Target is reachable and can run pods, renews its token, and cleans up after it
// when it is deleted.
package target

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
)

const (
	// probePeriod is how often a Target's reachability is checked.
	probePeriod = 10 * time.Second
	// drainPeriod replaces probePeriod while a Target is being drained.
	drainPeriod = 2 * time.Second
	// workers is enough for each Target to have one, so that a Target that hangs delays no other.
	workers = 128
	// maxMessage bounds the message of a condition, in bytes.
	maxMessage = 1000
)

// Reconciler reconciles Targets. The syncer has connections of its own, so targets keep working while the manager is
// down.
type Reconciler struct {
	// Client has Targets, nodes and the provider's Secrets in its cache, and Live has no cache.
	Client client.Client
	Live   client.Reader
	// Namespace is the provider's namespace.
	Namespace string
	Clock     clock.PassiveClock

	mu          sync.Mutex
	connections map[string]*connection
}

// notReadyError is why a Target is not ready.
type notReadyError struct{ reason, message string }

func (u *notReadyError) Error() string { return u.message }

func notReady(reason, format string, args ...any) error {
	return &notReadyError{reason, fmt.Sprintf(format, args...)}
}

// SetupWithManager adds the controller to a manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.Target{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.requestsForSecret)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(r)
}

func (r *Reconciler) requestsForSecret(ctx context.Context, secret client.Object) (requests []ctrl.Request) {
	var all v1alpha1.TargetList
	if secret.GetNamespace() != r.Namespace || r.Client.List(ctx, &all) != nil {
		return nil
	}
	for _, target := range all.Items {
		if target.Spec.KubeconfigSecret == secret.GetName() {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Name: target.Name}})
		}
	}
	return requests
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	read := &v1alpha1.Target{}
	// The cache may not show the identity that was just pinned.
	if err := r.Live.Get(ctx, request.NamespacedName, read); apierrors.IsNotFound(err) {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.connections, request.Name)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	if read.DeletionTimestamp == nil {
		// The patch replaces the whole list of finalizers, so it needs the optimistic lock.
		before := read.DeepCopy()
		controllerutil.AddFinalizer(read, keys.TargetFinalizer)
		if err := ssa.Patch(ctx, r.Client, before, read); err != nil {
			return ctrl.Result{}, err
		}
	}
	target := read.DeepCopy()
	conn, err := r.connect(ctx, target)
	setCondition(target, v1alpha1.ReachableCondition, v1alpha1.ReachableReason, err)
	var renewErr, countErr, finalizeErr error
	if err == nil {
		err = r.inspect(ctx, target, conn)
		renewErr = r.renewToken(ctx, target, conn)
		countErr = r.countPods(ctx, target, conn)
	}
	setCondition(target, v1alpha1.ReadyCondition, v1alpha1.ReadyReason, err)
	target.Status.ObservedGeneration = target.Generation
	if !target.Draining() {
		meta.RemoveStatusCondition(&target.Status.Conditions, v1alpha1.DrainedCondition)
	}
	// The optimistic lock keeps the syncer's conditions, and pins the identity only on the object that was inspected.
	if err := ssa.PatchStatus(ctx, r.Client, read, target); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if target.DeletionTimestamp != nil {
		finalizeErr = r.finalize(ctx, target, conn, countErr == nil)
	}
	if err := errors.Join(renewErr, finalizeErr, countErr); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot maintain the target")
	}
	if target.Draining() && target.Status.Pods > 0 || target.DeletionTimestamp != nil {
		return ctrl.Result{RequeueAfter: drainPeriod}, nil
	}
	return ctrl.Result{RequeueAfter: probePeriod}, nil
}

// setCondition sets a condition from an error. Any error but a *notReadyError counts as a network error.
func setCondition(target *v1alpha1.Target, conditionType, trueReason string, err error) {
	c := metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: trueReason, ObservedGeneration: target.Generation}
	if err != nil {
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, v1alpha1.UnreachableReason, text.Clip(err.Error(), maxMessage)
	}
	if u, ok := errors.AsType[*notReadyError](err); ok {
		c.Reason = u.reason
	}
	// The text of a network error changes with every try, so the first message stays.
	if before := meta.FindStatusCondition(target.Status.Conditions, conditionType); before != nil && before.Reason == c.Reason && c.Reason == v1alpha1.UnreachableReason {
		c.Message = before.Message
	}
	meta.SetStatusCondition(&target.Status.Conditions, c)
}
