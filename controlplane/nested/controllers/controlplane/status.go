package controlplane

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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/rotation"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// oldestVersion is the oldest that the API accepts.
const oldestVersion = "v1.33.0"

// report fills in the status from the components and from the outcome of the phases.
func report(s *scope.Scope, err error) {
	reportCounters(s)
	failure := health.FromError(err)
	// A control plane that waits for a slot of the rollout budget stays as ready as it was.
	queued := failure.Reason == v1alpha1.WaitingForTurnReason
	if queued {
		failure = health.Problem{}
	}
	wasAvailable := conditions.IsTrue(s.ControlPlane, v1alpha1.AvailableCondition)
	var unavailable, unready health.Problem
	if s.ControlPlane.Spec.Scheduler == nil {
		conditions.Delete(s.ControlPlane, v1alpha1.SchedulerAvailableCondition)
	}
	for _, k := range s.WantedKinds() {
		problem := s.ComponentProblem(k, v1alpha1.AvailableCondition, failure)
		health.SetCondition(s.ControlPlane, k.Condition, blameEtcd(s, k, problem))
		// Requests are served while a client of the API server restarts.
		if tolerated := wasAvailable && k.After == names.APIServer && !problem.Fault(); !tolerated {
			unavailable = health.Worse(unavailable, problem)
		}
		unready = health.Worse(unready, s.ComponentProblem(k, v1alpha1.ReadyCondition, failure))
		s.Replacing = s.Replacing || (s.Components[k.Name] != nil && component.Outdated(s.Components[k.Name]))
	}
	if !s.Initialized() {
		unavailable = cmp.Or(failure, unavailable)
	}
	unready = cmp.Or(failure, health.Worse(s.Pending, unready), s.Unexposed)
	if status := s.ControlPlane.Status.Rotation; status.Active() && (status.Phase != v1alpha1.Overlapping || !s.Now.Before(rotation.OverlapEnd(s))) {
		unready = cmp.Or(unready, health.Problem{Reason: v1alpha1.StartingReason, Message: rotation.Message(s)})
	}
	if s.Asleep() {
		unavailable = health.Problem{Reason: v1alpha1.AsleepReason, Message: "The tenant sleeps until a user's next request"}
		if s.ControlPlane.Status.KeepsPods {
			unavailable.Message = "The control plane sleeps until a user or one of the tenant's pods needs it"
		}
		unready = cmp.Or(failure, s.Pending, unavailable)
	} else if s.Stopped() {
		unavailable = unready
	}
	health.SetCondition(s.ControlPlane, v1alpha1.AvailableCondition, unavailable)
	health.SetCondition(s.ControlPlane, v1alpha1.ReadyCondition, unready)

	// A rollout lasts until its last pod is ready, also through the moment when that pod does not exist.
	rolling := s.Replacing || (conditions.IsTrue(s.ControlPlane, clusterv1.RollingOutCondition) && unready.Reason != "" && unready != s.Unexposed)
	health.SetActivity(s.ControlPlane, clusterv1.RollingOutCondition, rolling && !s.Stopped(), unready.Message)
	if queued {
		conditions.Set(s.ControlPlane, metav1.Condition{Type: clusterv1.RollingOutCondition, Status: metav1.ConditionFalse, Reason: v1alpha1.WaitingForTurnReason, Message: err.Error()})
	}
	if s.ControlPlane.Status.Rotation.Phase != "" {
		health.SetActivity(s.ControlPlane, v1alpha1.RotatingCondition, s.ControlPlane.Status.Rotation.Active(), rotation.Message(s))
	}
	reportFallback(s)
	have, want := *s.ControlPlane.Status.Replicas, s.Replicas()
	if s.Stopped() {
		want = have
	}
	scaling := fmt.Sprintf("Scaling from %d to %d API servers", have, want)
	health.SetActivity(s.ControlPlane, clusterv1.ScalingUpCondition, have < want, scaling)
	health.SetActivity(s.ControlPlane, clusterv1.ScalingDownCondition, have > want, scaling)
	health.SetActivity(s.ControlPlane, clusterv1.DeletingCondition, false, "")
}

// blameEtcd keeps an API server that cannot start without etcd from looking like a second fault.
func blameEtcd(s *scope.Scope, k component.Kind, problem health.Problem) health.Problem {
	store := s.Components[names.Etcd]
	waits := problem.Reason == v1alpha1.CrashingReason || problem.Reason == v1alpha1.PodNotReadyReason
	if k.Name != names.APIServer || !waits || store == nil || component.Available(store) {
		return problem
	}
	return health.Problem{Reason: v1alpha1.WaitingForComponentReason, Message: "Waiting for " + store.GetName() + ". " + problem.Message}
}

func reportCounters(s *scope.Scope) {
	var server v1alpha1.ComponentStatus
	if c := s.Components[names.APIServer]; c != nil {
		server = *c.CommonStatus()
	}
	status := &s.ControlPlane.Status
	status.ObservedGeneration = s.ControlPlane.Generation
	status.ExternalManagedControlPlane = new(true)
	status.Selector = labels.SelectorFromSet(s.Tenant.Selector(names.APIServer)).String()
	// Cluster API reads a missing counter as scaling.
	status.Replicas = new(ptr.Deref(server.Replicas, 0))
	status.ReadyReplicas = new(ptr.Deref(server.ReadyReplicas, 0))
	status.AvailableReplicas = new(ptr.Deref(server.ReadyReplicas, 0))
	status.UpToDateReplicas = new(ptr.Deref(server.UpToDateReplicas, 0))
	status.Versions, status.ServedVersion = server.Versions, health.Newer(status.ServedVersion, server.ServedVersion)
	// Cluster API reads a missing version as a first start, so the last one stays while a single pod is replaced.
	if len(server.Versions) > 0 {
		status.Version = server.Versions[0].Version
	}
}

// reportFallback allows a downgrade from a version whose API server failed before it could write anything.
func reportFallback(s *scope.Scope) {
	status, server := &s.ControlPlane.Status, s.Components[names.APIServer]
	status.FallbackVersion = ""
	if server == nil || status.ServedVersion == s.ControlPlane.Spec.Version || server.CommonSpec().Version != s.ControlPlane.Spec.Version {
		return
	}
	if problem := s.ComponentProblem(component.APIServer, v1alpha1.ReadyCondition, health.Problem{}); problem.Fault() {
		status.FallbackVersion = cmp.Or(status.ServedVersion, oldestVersion)
	}
}
