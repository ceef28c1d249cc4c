package tenant

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/message"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/readiness"
)

// notReportedReason is that of a condition which its controller has yet to set.
const notReportedReason = "NotReported"

// waitingReasons are the reasons of conditions that are false only because something else has not started yet.
var waitingReasons = []string{
	controlplanev1.WaitingForComponentReason, controlplanev1.StartingReason,
	controlplanev1.StoppedReason, controlplanev1.ResizingReason,
	infrav1.WaitingForClusterReason, infrav1.WaitingForControlPlaneReason, infrav1.UnreachableReason,
}

// Condition is a condition that must be true for a tenant to be ready.
type Condition struct {
	metav1.Condition
	// Kind is the kind of the object that has the condition.
	Kind string
}

func (c Condition) isTrue() bool { return c.Status == metav1.ConditionTrue }

// isFailure reports whether the condition has a cause of its own, rather than waiting for an earlier one. The Cluster's
// conditions only summarize those of the other objects.
func (c Condition) isFailure() bool {
	return !c.isTrue() && c.Kind != ClusterKind.Kind && !slices.Contains(waitingReasons, c.Reason)
}

func (c Condition) String() string {
	text := c.Kind + ": " + c.Type + " is " + string(c.Status) + " (" + c.Reason + ")"
	if c.Message != "" {
		text += ": " + message.OneLine(c.Message)
	}
	return text
}

// Ready reports whether the tenant's pods can run and its DNS answers.
func (t *Tenant) Ready() bool { return readiness.Ready(&t.Cluster, &t.NestedCluster, &t.ControlPlane) }

// Status returns the tenant's state as one word, and a one-line explanation if it is not ready.
func (t *Tenant) Status() (reason, explanation string) {
	switch {
	case t.Deleting():
		return infrav1.DeletingReason, ""
	case t.Ready():
		return infrav1.ReadyReason, ""
	}
	blocking := t.BlockingCondition()
	return blocking.Reason, message.OneLine(blocking.Message)
}

func (t *Tenant) paused() bool {
	return meta.IsStatusConditionTrue(t.Cluster.Status.Conditions, clusterv1.PausedCondition)
}

// readinessConditions returns the conditions that have been reported, with causes before their effects.
func (t *Tenant) readinessConditions() []Condition {
	var all []Condition
	add := func(kind string, reported []metav1.Condition, conditionTypes ...string) {
		for _, conditionType := range conditionTypes {
			if c := meta.FindStatusCondition(reported, conditionType); c != nil {
				all = append(all, Condition{Condition: *c, Kind: kind})
			}
		}
	}
	// A summary that is false adds nothing while one of the earlier conditions is false too.
	addSummary := func(kind string, reported []metav1.Condition, conditionType string) {
		if meta.IsStatusConditionTrue(reported, conditionType) || !slices.ContainsFunc(all, func(c Condition) bool { return !c.isTrue() }) {
			add(kind, reported, conditionType)
		}
	}
	add(ControlPlaneKind.Kind, t.ControlPlane.Status.Conditions,
		controlplanev1.CertificatesAvailableCondition, controlplanev1.EtcdAvailableCondition,
		controlplanev1.APIServerAvailableCondition, controlplanev1.ControllerManagerAvailableCondition,
		controlplanev1.SchedulerAvailableCondition)
	addSummary(ControlPlaneKind.Kind, t.ControlPlane.Status.Conditions, controlplanev1.AvailableCondition)
	add(NestedClusterKind.Kind, t.NestedCluster.Status.Conditions, infrav1.ReadyCondition)
	addSummary(ClusterKind.Kind, t.Cluster.Status.Conditions, clusterv1.AvailableCondition)
	return all
}

// Progress returns one line about a tenant that is not ready: a failure in full, or else the component that is starting.
func (t *Tenant) Progress() string {
	switch reported := t.ControlPlane.Status.Conditions; {
	case slices.ContainsFunc(t.readinessConditions(), Condition.isFailure), t.paused():
		return t.BlockingCondition().String()
	case controlPlaneName(&t.Cluster) == "" && t.BlockingCondition().Reason == notReportedReason:
		return "Waiting for Cluster API and the syncer"
	case controlPlaneName(&t.Cluster) == "":
		return t.BlockingCondition().String()
	case !meta.IsStatusConditionTrue(reported, controlplanev1.EtcdAvailableCondition):
		return "Waiting for etcd"
	case !meta.IsStatusConditionTrue(reported, controlplanev1.APIServerAvailableCondition):
		return "Waiting for the API server"
	case !meta.IsStatusConditionTrue(reported, controlplanev1.AvailableCondition):
		return "Waiting for the controllers"
	case !meta.IsStatusConditionTrue(t.NestedCluster.Status.Conditions, infrav1.ReadyCondition):
		return "Waiting for the syncer and DNS"
	}
	return "Waiting for Cluster API"
}

// BlockingCondition returns the most specific reason why a tenant is not ready. In order of preference that is a pause,
// the first failure, the first object whose controller has reported nothing, or the first condition that is still waiting.
func (t *Tenant) BlockingCondition() Condition {
	if t.paused() {
		return unknownCondition(ClusterKind.Kind, clusterv1.AvailableCondition, clusterv1.PausedReason, "the Cluster is paused")
	}
	var waiting Condition
	for _, c := range t.readinessConditions() {
		if c.isFailure() {
			return c
		}
		if !c.isTrue() {
			waiting = cmp.Or(waiting, c)
		}
	}
	clusterNotReported := notReported(ClusterKind.Kind, clusterv1.AvailableCondition, "Cluster API's controller")
	switch {
	case len(t.Cluster.Status.Conditions) == 0:
		return clusterNotReported
	case controlPlaneName(&t.Cluster) != "" && len(t.ControlPlane.Status.Conditions) == 0:
		return notReported(ControlPlaneKind.Kind, controlplanev1.AvailableCondition, "the provider's manager")
	case meta.FindStatusCondition(t.NestedCluster.Status.Conditions, infrav1.ReadyCondition) == nil:
		return notReported(NestedClusterKind.Kind, infrav1.ReadyCondition, "the syncer")
	}
	return cmp.Or(waiting, clusterNotReported)
}

func notReported(kind, conditionType, controller string) Condition {
	return unknownCondition(kind, conditionType, notReportedReason, "there is no status yet; is "+controller+" running?")
}

func unknownCondition(kind, conditionType, reason, text string) Condition {
	return Condition{Kind: kind, Condition: metav1.Condition{Type: conditionType, Status: metav1.ConditionUnknown, Reason: reason, Message: text}}
}

// ControlPlaneFailure returns what is wrong with a control plane, or "" if it is only starting or being restored.
func ControlPlaneFailure(cp *controlplanev1.NestedControlPlane) string {
	reason := conditions.GetReason(cp, controlplanev1.ReadyCondition)
	if slices.Contains(waitingReasons, reason) || reason == controlplanev1.RestoringReason {
		return ""
	}
	return conditions.GetMessage(cp, controlplanev1.ReadyCondition)
}

// IsolationFailure returns why the super cluster cannot isolate the tenant's network, or "". Such a tenant starts no pod
// until an administrator acts.
func IsolationFailure(nestedCluster *infrav1.NestedCluster) string {
	ready := meta.FindStatusCondition(nestedCluster.Status.Conditions, infrav1.ReadyCondition)
	if ready != nil && (ready.Reason == infrav1.NotEnforcedReason || ready.Reason == infrav1.PublicPodRangeReason) {
		return message.OneLine(ready.Message)
	}
	return ""
}
