package health

import (
	"cmp"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/conditions"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
)

// maxMessage bounds an error in a condition, in bytes.
const maxMessage = 2000

// Problem is why something is not ready, as a condition's reason and message. The zero value is no problem.
type Problem struct {
	Reason, Message string
}

// Fault reports whether the problem is more than a matter of waiting.
func (p Problem) Fault() bool {
	return !slices.Contains([]string{
		"", v1alpha1.StartingReason, v1alpha1.WaitingForComponentReason, v1alpha1.StoppedReason, v1alpha1.ResizingReason,
	}, p.Reason)
}

// Worse returns the earlier problem, unless only the later one is a fault.
func Worse(earlier, later Problem) Problem {
	if later.Fault() && !earlier.Fault() {
		return later
	}
	return cmp.Or(earlier, later)
}

type waitError struct{ Problem }

func (w waitError) Error() string { return w.Message }

// Wait returns an error that only says what is being waited for. It shows in conditions, but is not retried with backoff:
// an event or a timer triggers the next reconcile.
func Wait(reason, message string) error {
	return waitError{Problem{Reason: reason, Message: message}}
}

// IsWait reports whether an error came from Wait.
func IsWait(err error) bool {
	_, ok := errors.AsType[waitError](err)
	return ok
}

// FromError returns the problem that shows an error to users.
func FromError(err error) Problem {
	if err == nil {
		return Problem{}
	}
	if w, ok := errors.AsType[waitError](err); ok {
		return w.Problem
	}
	message := Clip(err.Error())
	if _, taken := errors.AsType[*ssa.TakenError](err); taken {
		return Problem{Reason: v1alpha1.NameTakenReason, Message: message}
	}
	return Problem{Reason: v1alpha1.ReconcileFailedReason, Message: message}
}

// Clip shortens a message to fit a status.
func Clip(message string) string {
	if len(message) > maxMessage {
		return text.Clip(message, maxMessage) + "..."
	}
	return message
}

// SetCondition makes a condition false because of the problem, or true if there is no problem.
func SetCondition(obj conditions.Setter, conditionType string, problem Problem) {
	condition := metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: conditionType}
	if problem.Reason != "" {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, problem.Reason, problem.Message
	}
	conditions.Set(obj, condition)
}

// SetActivity sets a condition such as RollingOut, which is true while something is going on.
func SetActivity(obj conditions.Setter, conditionType string, active bool, message string) {
	condition := metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: "Not" + conditionType}
	if active {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, conditionType, message
	}
	conditions.Set(obj, condition)
}
