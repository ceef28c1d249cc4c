package controllers

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
)

const (
	// targetPeriod is how often a Target is asked whether it answers.
	targetPeriod = 10 * time.Second
	// targetHurry replaces it while one is being emptied.
	targetHurry = 2 * time.Second
	// targetWorkers is enough for each Target to have one, so that a silent one keeps no other waiting.
	targetWorkers = 128
)

// TargetReconciler reports on each Target, renews its token, and clears up when it is deleted. The syncer keeps a
// connection of its own, so a target serves on while the manager is down.
type TargetReconciler struct {
	// Client has Targets, nodes and the provider's Secrets in its cache, and Live has no cache.
	Client client.Client
	Live   client.Reader
	// Namespace is the provider's own.
	Namespace string
	Clock     clock.PassiveClock

	mu     sync.Mutex
	visits map[string]*visit
}

// unfit is why a Target is not ready.
type unfit struct{ reason, message string }

func (u *unfit) Error() string { return u.message }

func because(reason, format string, args ...any) error {
	return &unfit{reason, fmt.Sprintf(format, args...)}
}

// SetupWithManager has it run while the manager leads.
func (r *TargetReconciler) SetupWithManager(mgr ctrl.Manager) error {
	r.visits = map[string]*visit{}
	return errors.Join(r.setupAgentSecret(mgr), ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.Target{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.usersOf)).
		WithOptions(controller.Options{MaxConcurrentReconciles: targetWorkers}).
		Complete(r))
}

func (r *TargetReconciler) usersOf(ctx context.Context, secret client.Object) (requests []ctrl.Request) {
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
func (r *TargetReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	read := &v1alpha1.Target{}
	// The cache may not show the identity that was just pinned.
	if err := r.Live.Get(ctx, request.NamespacedName, read); apierrors.IsNotFound(err) {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.visits, request.Name)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	if changed := read.DeepCopy(); read.DeletionTimestamp == nil && controllerutil.AddFinalizer(changed, keys.TargetFinalizer) {
		if err := r.Client.Patch(ctx, changed, client.MergeFromWithOptions(read, client.MergeFromWithOptimisticLock{})); err != nil {
			return ctrl.Result{}, err
		}
		read = changed
	}
	target := read.DeepCopy()
	v, err := r.reach(ctx, target)
	setTargetCondition(target, v1alpha1.ReachableCondition, v1alpha1.ReachableReason, err)
	var failure, uncounted error
	if err == nil {
		err, failure, uncounted = r.examine(ctx, target, v), r.renew(ctx, target, v), r.countPods(ctx, target, v)
	}
	setTargetCondition(target, v1alpha1.ReadyCondition, v1alpha1.ReadyReason, err)
	if target.Status.ObservedGeneration = target.Generation; !target.Draining() {
		meta.RemoveStatusCondition(&target.Status.Conditions, v1alpha1.DrainedCondition)
	}
	if !equality.Semantic.DeepEqual(target.Status, read.Status) {
		if err := r.Client.Status().Patch(ctx, target, client.MergeFromWithOptions(read, client.MergeFromWithOptimisticLock{})); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
	}
	if target.DeletionTimestamp != nil {
		failure = errors.Join(failure, r.release(ctx, target, v, uncounted == nil))
	}
	if failure = errors.Join(failure, uncounted); failure != nil {
		ctrl.LoggerFrom(ctx).Error(failure, "Cannot tend the target")
	}
	if target.Draining() && target.Status.Pods > 0 || target.DeletionTimestamp != nil {
		return ctrl.Result{RequeueAfter: targetHurry}, nil
	}
	return ctrl.Result{RequeueAfter: targetPeriod}, nil
}

// setTargetCondition takes any error but an *unfit to be the network's.
func setTargetCondition(target *v1alpha1.Target, of, fine string, err error) {
	c := metav1.Condition{Type: of, Status: metav1.ConditionTrue, Reason: fine, ObservedGeneration: target.Generation}
	if err != nil {
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, v1alpha1.UnreachableReason, text.Clip(err.Error(), maxNote)
	}
	if u, ok := errors.AsType[*unfit](err); ok {
		c.Reason = u.reason
	}
	// The words of a network error change with every try.
	if before := meta.FindStatusCondition(target.Status.Conditions, of); before != nil && before.Reason == c.Reason && c.Reason == v1alpha1.UnreachableReason {
		c.Message = before.Message
	}
	meta.SetStatusCondition(&target.Status.Conditions, c)
}
