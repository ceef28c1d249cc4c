package controllers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
)

// maxErrorMessage bounds an error in a condition, in bytes.
const maxErrorMessage = 2000

// halt holds up the phases that need this one, and is no error: an event or a timer brings the next reconcile.
type halt struct{ health.Problem }

func (w halt) Error() string { return w.Message }

func waitFor(reason, message string) error {
	return halt{health.Problem{Reason: reason, Message: message}}
}

// patchStatus writes obj's status if it differs from before's. It fails with a conflict if the object has changed
// since, so that a stale read never undoes a newer status.
func (r reconciler) patchStatus(ctx context.Context, before, obj client.Object) error {
	if equality.Semantic.DeepEqual(before, obj) {
		return nil
	}
	patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	if err := r.Client.Status().Patch(ctx, obj, patch, ssa.FieldManager); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	return nil
}

// stale reports whether an error only means that the cache was behind.
func stale(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// result comes back after the given time, or soon and without noise if the cache was behind.
func result(after time.Duration, err error) (ctrl.Result, error) {
	switch {
	case stale(err):
		return ctrl.Result{RequeueAfter: 200 * time.Millisecond}, nil
	case err != nil:
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: after}, nil
}

// problemOf puts an error where users look.
func problemOf(err error) health.Problem {
	if err == nil {
		return health.Problem{}
	}
	if w, ok := errors.AsType[halt](err); ok {
		return w.Problem
	}
	message := clip(err.Error())
	if _, taken := errors.AsType[*ssa.TakenError](err); taken {
		return health.Problem{Reason: v1alpha1.NameTakenReason, Message: message}
	}
	return health.Problem{Reason: v1alpha1.ReconcileFailedReason, Message: message}
}

func clip(message string) string {
	if len(message) > maxErrorMessage {
		return text.Clip(message, maxErrorMessage) + "..."
	}
	return message
}

// setHealth makes a condition true, or false because of the problem.
func setHealth(obj conditions.Setter, conditionType string, problem health.Problem) {
	condition := metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: conditionType}
	if problem.Reason != "" {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, problem.Reason, problem.Message
	}
	conditions.Set(obj, condition)
}

// setActivity sets a condition such as RollingOut, which is true while something is going on.
func setActivity(obj conditions.Setter, conditionType string, active bool, message string) {
	condition := metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: "Not" + conditionType}
	if active {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, conditionType, message
	}
	conditions.Set(obj, condition)
}
