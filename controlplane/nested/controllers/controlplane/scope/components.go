package scope

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// WantedKinds returns the kinds of component that the spec asks for.
func (s *Scope) WantedKinds() []component.Kind {
	return slices.DeleteFunc(slices.Clone(component.Kinds), func(k component.Kind) bool {
		return (k.Name == names.Scheduler && s.ControlPlane.Spec.Scheduler == nil) || (k.Name == names.Etcd && s.ControlPlane.Spec.Etcd.External != nil)
	})
}

// Replicas returns the wanted number of API servers.
func (s *Scope) Replicas() int32 {
	return ptr.Deref(s.ControlPlane.Spec.Replicas, 1)
}

// IsCurrent reports whether a component runs only pods that have its present Secret.
func (s *Scope) IsCurrent(name string) bool {
	c := s.Components[name]
	return component.RolledOut(c) && c.CommonSpec().CertificatesHash == s.CertificateHashes[name]
}

// Settled reports whether every component is ready, and as this reconcile wants it.
func (s *Scope) Settled() bool {
	return !slices.ContainsFunc(s.WantedKinds(), func(k component.Kind) bool {
		return s.Held[k.Name] || !s.IsCurrent(k.Name) || !conditions.IsTrue(s.Components[k.Name], v1alpha1.ReadyCondition)
	})
}

// Serving reports whether an API server is ready.
func (s *Scope) Serving() bool {
	return component.Available(s.Components[names.APIServer])
}

// ComponentProblem returns why one of a component's conditions is not true.
func (s *Scope) ComponentProblem(k component.Kind, conditionType string, failure health.Problem) health.Problem {
	obj := s.Components[k.Name]
	if obj == nil {
		return cmp.Or(failure, health.Problem{Reason: v1alpha1.WaitingForComponentReason, Message: "Waiting for " + s.Tenant.Name(k.After) + " to start"})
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

// Drained reports whether no API server is left.
func (s *Scope) Drained() bool {
	server := s.Components[names.APIServer]
	return server == nil || (server.CommonSpec().Stopped && component.Observed(server) && ptr.Deref(server.CommonStatus().Replicas, 0) == 0)
}
