// Package syncstate tells the syncer the state of a control plane, in the NestedCluster's status.controlPlane.
package syncstate

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Reconciler writes a NestedCluster's status.controlPlane.
type Reconciler struct {
	phase.Clients
}

// Changed passes the updates of a NestedCluster that change its status.controlPlane, or the syncer's answer in status.sleep.
var Changed predicate.Predicate = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, now := e.ObjectOld.(*infrav1.NestedCluster).Status, e.ObjectNew.(*infrav1.NestedCluster).Status
	return !equality.Semantic.DeepEqual(old.ControlPlane, now.ControlPlane) || !equality.Semantic.DeepEqual(old.Sleep, now.Sleep)
}}

// Reconcile writes the state once there is a kubeconfig to go with it.
func (r Reconciler) Reconcile(ctx context.Context, s *scope.Scope) error {
	if s.NestedCluster == nil || !s.Initialized() {
		return nil
	}
	status := s.ControlPlane.Status
	state := infrav1.ControlPlaneState{
		InternalAddresses: s.InternalService.Spec.ClusterIPs,
		Scheduler:         s.ControlPlane.Spec.Scheduler != nil,
		WakerPort:         status.WakerPort,
		ResumedAt:         reconciler.Latest(status.ResumedAt, s.ControlPlane.CreationTimestamp).Rfc3339Copy(),
		RestoreID:         status.Restore.AppliedID + status.Etcd.RecoveredID,
		TokenKeyID:        s.NestedCluster.Status.ControlPlane.TokenKeyID,
	}
	// Until every API server is current, a new token might come from an API server that still signs with the old key.
	if s.IsCurrent(names.APIServer) || !s.NestedCluster.Status.ControlPlane.IsSet() {
		state.TokenKeyID = mapping.Digest(string(pki.FirstBlocks(s.Roots.TokenKey.Cert, 1)))
	}
	switch {
	case status.KeepsPods:
		state.Suspended, state.AsleepSince = infrav1.SuspendedKeepingPods, status.AsleepSince
	case s.Asleep():
		state.Suspended = infrav1.SuspendedAsleep
	case s.Stopped():
		state.Suspended = infrav1.SuspendedRestoring
	}
	return r.write(ctx, s, state)
}

func (r Reconciler) write(ctx context.Context, s *scope.Scope, state infrav1.ControlPlaneState) error {
	next := s.NestedCluster.DeepCopy()
	next.Status.ControlPlane = state
	if err := ssa.PatchStatus(ctx, r.Client, s.NestedCluster, next); err != nil {
		return err
	}
	s.NestedCluster = next
	return nil
}
