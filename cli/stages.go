package cli

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// consequences are the reasons that follow from something else not being up yet.
var consequences = []string{
	controlplanev1.WaitingForComponentReason, controlplanev1.StartingReason,
	controlplanev1.StoppedReason, controlplanev1.ResizingReason,
	infrav1.WaitingForClusterReason, infrav1.WaitingForControlPlaneReason, infrav1.UnreachableReason,
}

// stage is a condition that a tenant passes on its way to being ready.
type stage struct {
	metav1.Condition
	// of names the object that has the condition.
	of string
}

func (s stage) passed() bool { return s.Status == metav1.ConditionTrue }

// fault reports whether the stage is held up by more than the stages before it.
func (s stage) fault() bool {
	return !s.passed() && s.of != clusterKind.Kind && !slices.Contains(consequences, s.Reason)
}

// message is on one line.
func (s stage) message() string { return oneLine(s.Message) }

func (s stage) String() string {
	text := s.of + ": " + s.Type + " is " + string(s.Status) + " (" + s.Reason + ")"
	if s.Message != "" {
		text += ": " + s.message()
	}
	return text
}

// ready reports whether the tenant's pods can run and its DNS answers.
func (t *tenant) ready() bool {
	return t.cluster.DeletionTimestamp == nil &&
		!meta.IsStatusConditionFalse(t.controlPlane.Status.Conditions, controlplanev1.AvailableCondition) &&
		(t.adopted() || meta.IsStatusConditionTrue(t.cluster.Status.Conditions, clusterv1.AvailableCondition)) &&
		meta.IsStatusConditionTrue(t.share.Status.Conditions, infrav1.ReadyCondition)
}

// adopted reports whether no provider runs the control plane. Cluster API then never calls the Cluster available.
func (t *tenant) adopted() bool {
	return !t.cluster.Spec.ControlPlaneRef.IsDefined() && !t.cluster.Spec.Topology.IsDefined()
}

// status sums a tenant up in a word, with the message behind it.
func (t *tenant) status() (word, message string) {
	switch {
	case t.cluster.DeletionTimestamp != nil:
		return infrav1.DeletingReason, ""
	case t.ready():
		return infrav1.ReadyReason, ""
	}
	obstacle := t.obstacle()
	return obstacle.Reason, obstacle.message()
}

// asleep reports whether a request to the tenant would wake it.
func (t *tenant) asleep() bool { return metav1.HasAnnotation(t.controlPlane.ObjectMeta, keys.Asleep) }

// stages returns the conditions that have been reported, causes before their effects.
func (t *tenant) stages() []stage {
	var stages []stage
	add := func(of string, conditions []metav1.Condition, types ...string) {
		for _, conditionType := range types {
			if c := meta.FindStatusCondition(conditions, conditionType); c != nil {
				stages = append(stages, stage{Condition: *c, of: of})
			}
		}
	}
	add(controlPlaneKind.Kind, t.controlPlane.Status.Conditions,
		controlplanev1.CertificatesAvailableCondition, controlplanev1.EtcdAvailableCondition,
		controlplanev1.APIServerAvailableCondition, controlplanev1.ControllerManagerAvailableCondition,
		controlplanev1.SchedulerAvailableCondition)
	// Each of these sums up what came before, and adds only noise while some of that fails.
	summary := func(of string, conditions []metav1.Condition, conditionType string) {
		if meta.IsStatusConditionTrue(conditions, conditionType) || !slices.ContainsFunc(stages, func(s stage) bool { return !s.passed() }) {
			add(of, conditions, conditionType)
		}
	}
	summary(controlPlaneKind.Kind, t.controlPlane.Status.Conditions, controlplanev1.AvailableCondition)
	add(shareKind.Kind, t.share.Status.Conditions, infrav1.ReadyCondition)
	summary(clusterKind.Kind, t.cluster.Status.Conditions, clusterv1.AvailableCondition)
	return stages
}

// progress is one line about a tenant that is not ready: a fault in full, else only the step under way.
func (t *tenant) progress() string {
	if slices.ContainsFunc(t.stages(), stage.fault) || meta.IsStatusConditionTrue(t.cluster.Status.Conditions, clusterv1.PausedCondition) {
		return t.obstacle().String()
	}
	switch plane := t.controlPlane.Status.Conditions; {
	case controlPlaneName(&t.cluster) == "":
		return t.obstacle().String()
	case !meta.IsStatusConditionTrue(plane, controlplanev1.EtcdAvailableCondition):
		return "Waiting for etcd"
	case !meta.IsStatusConditionTrue(plane, controlplanev1.APIServerAvailableCondition):
		return "Waiting for the API server"
	case !meta.IsStatusConditionTrue(plane, controlplanev1.AvailableCondition):
		return "Waiting for the controllers"
	case !meta.IsStatusConditionTrue(t.share.Status.Conditions, infrav1.ReadyCondition):
		return "Waiting for the syncer and DNS"
	}
	return "Waiting for Cluster API"
}

// obstacle returns the most specific reason why a tenant is not ready: a pause, else the first fault, else the first
// object whose controller is silent, else the first stage that is still under way.
func (t *tenant) obstacle() stage {
	unknown := func(of, conditionType, reason, message string) stage {
		return stage{of: of, Condition: metav1.Condition{Type: conditionType, Status: metav1.ConditionUnknown, Reason: reason, Message: message}}
	}
	if meta.IsStatusConditionTrue(t.cluster.Status.Conditions, clusterv1.PausedCondition) {
		return unknown(clusterKind.Kind, clusterv1.AvailableCondition, clusterv1.PausedReason, "the Cluster is paused")
	}
	var underWay stage
	for _, s := range t.stages() {
		if s.passed() {
			continue
		}
		if s.fault() {
			return s
		}
		underWay = cmp.Or(underWay, s)
	}
	silent := func(of, conditionType, controller string) stage {
		return unknown(of, conditionType, "NotReported", "there is no status yet; is "+controller+" running?")
	}
	switch {
	case len(t.cluster.Status.Conditions) == 0:
		return silent(clusterKind.Kind, clusterv1.AvailableCondition, "Cluster API's controller")
	case controlPlaneName(&t.cluster) != "" && len(t.controlPlane.Status.Conditions) == 0:
		return silent(controlPlaneKind.Kind, controlplanev1.AvailableCondition, "the provider's manager")
	case meta.FindStatusCondition(t.share.Status.Conditions, infrav1.ReadyCondition) == nil:
		return silent(shareKind.Kind, infrav1.ReadyCondition, "the syncer")
	}
	return cmp.Or(underWay, silent(clusterKind.Kind, clusterv1.AvailableCondition, "Cluster API's controller"))
}
