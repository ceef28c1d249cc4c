package controllers

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// oldestVersion is the oldest that the API accepts.
const oldestVersion = "v1.33.0"

// report fills in the status from the components and from the outcome of the phases.
func (s *scope) report(err error) {
	s.reportCounters()
	failure := health.FromError(err)
	// A control plane that waits for its turn is as ready as it was.
	queued := failure.Reason == v1alpha1.WaitingForTurnReason
	if queued {
		failure = health.Problem{}
	}
	wasAvailable := conditions.IsTrue(s.cp, v1alpha1.AvailableCondition)
	var unavailable, unready health.Problem
	if s.cp.Spec.Scheduler == nil {
		conditions.Delete(s.cp, v1alpha1.SchedulerAvailableCondition)
	}
	for _, k := range s.wantedKinds() {
		problem := s.problem(k, v1alpha1.AvailableCondition, failure)
		health.SetCondition(s.cp, k.Condition, problem)
		// Requests are served while a client of the API server restarts.
		if tolerated := wasAvailable && k.After == names.APIServer && !problem.Fault(); !tolerated {
			unavailable = health.Worse(unavailable, problem)
		}
		unready = health.Worse(unready, s.problem(k, v1alpha1.ReadyCondition, failure))
		s.replacing = s.replacing || (s.components[k.Name] != nil && component.Outdated(s.components[k.Name]))
	}
	if !s.initialized() {
		unavailable = cmp.Or(failure, unavailable)
	}
	unready = cmp.Or(failure, health.Worse(s.pending, unready), s.unexposed)
	if rotation := s.cp.Status.Rotation; rotation.Active() && (rotation.Phase != v1alpha1.Overlapping || !s.Now.Before(s.overlapEnd())) {
		unready = cmp.Or(unready, health.Problem{Reason: v1alpha1.StartingReason, Message: s.rotationMessage()})
	}
	if s.asleep() {
		unavailable = health.Problem{Reason: v1alpha1.AsleepReason, Message: "The tenant sleeps until a user's next request"}
		unready = cmp.Or(failure, s.pending, unavailable)
	} else if s.stopped() {
		unavailable = unready
	}
	health.SetCondition(s.cp, v1alpha1.AvailableCondition, unavailable)
	health.SetCondition(s.cp, v1alpha1.ReadyCondition, unready)

	// A rollout lasts until its last pod is ready, also through the moment when that pod does not exist.
	rolling := s.replacing || (conditions.IsTrue(s.cp, clusterv1.RollingOutCondition) && unready.Reason != "" && unready != s.unexposed)
	health.SetActivity(s.cp, clusterv1.RollingOutCondition, rolling && !s.stopped(), unready.Message)
	if queued {
		conditions.Set(s.cp, metav1.Condition{Type: clusterv1.RollingOutCondition, Status: metav1.ConditionFalse, Reason: v1alpha1.WaitingForTurnReason, Message: err.Error()})
	}
	if s.cp.Status.Rotation.Phase != "" {
		health.SetActivity(s.cp, v1alpha1.RotatingCondition, s.cp.Status.Rotation.Active(), s.rotationMessage())
	}
	s.reportFallback()
	have, want := *s.cp.Status.Replicas, s.replicas()
	if s.stopped() {
		want = have
	}
	scaling := fmt.Sprintf("Scaling from %d to %d API servers", have, want)
	health.SetActivity(s.cp, clusterv1.ScalingUpCondition, have < want, scaling)
	health.SetActivity(s.cp, clusterv1.ScalingDownCondition, have > want, scaling)
	health.SetActivity(s.cp, clusterv1.DeletingCondition, false, "")
}

func (s *scope) reportCounters() {
	var server v1alpha1.ComponentStatus
	if c := s.components[names.APIServer]; c != nil {
		server = *c.CommonStatus()
	}
	status := &s.cp.Status
	status.ObservedGeneration = s.cp.Generation
	status.ExternalManagedControlPlane = new(true)
	status.Selector = labels.SelectorFromSet(s.tenant.Selector(names.APIServer)).String()
	// Cluster API reads a missing counter as scaling.
	status.Replicas = new(ptr.Deref(server.Replicas, 0))
	status.ReadyReplicas = new(ptr.Deref(server.ReadyReplicas, 0))
	status.AvailableReplicas = new(ptr.Deref(server.ReadyReplicas, 0))
	status.UpToDateReplicas = new(ptr.Deref(server.UpToDateReplicas, 0))
	status.Versions, status.ServedVersion = server.Versions, health.Newer(status.ServedVersion, server.ServedVersion)
	// It reads a missing version as a first start, so the last one stays while a single pod is replaced.
	if len(server.Versions) > 0 {
		status.Version = server.Versions[0].Version
	}
}

// reportFallback lets a version be taken back that has failed before it could write anything.
func (s *scope) reportFallback() {
	status, server := &s.cp.Status, s.components[names.APIServer]
	status.FallbackVersion = ""
	if server == nil || status.ServedVersion == s.cp.Spec.Version || server.CommonSpec().Version != s.cp.Spec.Version {
		return
	}
	if problem := s.problem(component.APIServer, v1alpha1.ReadyCondition, health.Problem{}); problem.Fault() {
		status.FallbackVersion = cmp.Or(status.ServedVersion, oldestVersion)
	}
}

// problem returns why one of a component's conditions is not true.
func (s *scope) problem(k component.Kind, conditionType string, failure health.Problem) health.Problem {
	obj := s.components[k.Name]
	if obj == nil {
		return cmp.Or(failure, health.Problem{Reason: v1alpha1.WaitingForComponentReason, Message: "Waiting for " + s.tenant.Name(k.After) + " to start"})
	}
	condition := conditions.Get(obj, conditionType)
	switch {
	case conditionType == v1alpha1.ReadyCondition && !component.Observed(obj) && conditions.IsTrue(obj, clusterv1.PausedCondition):
		return health.Problem{Reason: v1alpha1.WaitingForComponentReason, Message: obj.GetName() + " is paused"}
	case condition == nil, conditionType == v1alpha1.ReadyCondition && !component.Observed(obj):
		return health.Problem{Reason: v1alpha1.StartingReason, Message: "Waiting for " + obj.GetName() + " to take up its spec"}
	case condition.Status != metav1.ConditionTrue:
		return health.Problem{Reason: condition.Reason, Message: condition.Message}
	}
	return health.Problem{}
}

func (s *scope) initialized() bool {
	return ptr.Deref(s.cp.Status.Initialization.ControlPlaneInitialized, false)
}

func (s *scope) serving() bool {
	return component.Available(s.components[names.APIServer])
}
