// Package restore carries out spec.restore: it checks the archive, stops the API server, has etcd's data replaced, and
// resumes.
package restore

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/archive"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/rootkeys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Reconciler records the steps in status.restore.
type Reconciler struct {
	phase.Clients
	Keys rootkeys.Store
}

// Begin starts on a new spec.restore and checks its archive. A new control plane does not start before that passes.
func (r Reconciler) Begin(ctx context.Context, s *scope.Scope) (err error) {
	status, id := &s.ControlPlane.Status.Restore, ""
	if s.ControlPlane.Spec.Restore != nil {
		if id, err = ssa.Hash(s.ControlPlane.Spec.Restore); err != nil {
			return err
		}
	}
	if err := r.recordRestores(ctx, s, id); err != nil {
		return err
	}
	if id != status.ID {
		next := v1alpha1.RestoreStatus{ID: id, AppliedID: status.AppliedID}
		if id != "" {
			if next.Phase, next.Message, err = r.firstPhase(ctx, s, id); err != nil {
				return err
			}
		}
		*status = next
	}
	if status.Phase == v1alpha1.Checking {
		s.RecheckAfter(5 * time.Second)
		if err := r.checkRestore(ctx, s); err != nil {
			return err
		}
	}
	if err := r.SaveStatus(ctx, s); err != nil {
		return err
	}
	if status.Phase != v1alpha1.Checking {
		if err := r.removeCheck(ctx, s); err != nil {
			return err
		}
	}
	if !s.Restoring() && status.Phase != v1alpha1.Refused {
		return nil
	}
	problem := health.Problem{Reason: v1alpha1.RestoringReason, Message: string(status.Phase)}
	if status.Phase == v1alpha1.Refused {
		problem = health.Problem{Reason: v1alpha1.RestoreRefusedReason, Message: "spec.restore is refused, and nothing was touched"}
	}
	if status.Message != "" {
		problem.Message += ": " + status.Message
	}
	s.Pending = health.Worse(problem, s.Pending)
	if !s.Initialized() && (status.Phase == v1alpha1.Checking || status.Phase == v1alpha1.Refused) {
		return health.Wait(problem.Reason, problem.Message)
	}
	return nil
}

// admissible returns why a control plane must not take an archive's data, or nil.
func admissible(s *scope.Scope, m archive.Manifest) error {
	own := m.TenantID == "" && m.Namespace == s.Tenant.Namespace && m.Cluster == s.Tenant.Cluster && s.NestedCluster == nil
	if own = own || (s.NestedCluster != nil && m.TenantID == s.NestedCluster.Spec.TenantID); !own && !s.ControlPlane.Spec.Restore.Copy {
		return fmt.Errorf("it is a backup of another tenant, %s/%s: set spec.restore.copy to take its data all the same, "+
			"or bring that tenant back by giving a new NestedCluster the spec.tenantID %q", m.Namespace, m.Cluster, m.TenantID)
	}
	wrote, err := version.ParseSemantic(m.Version)
	if err != nil {
		return errors.New("it does not say which Kubernetes wrote it")
	}
	if runs := version.MustParseSemantic(s.ControlPlane.Spec.Version); runs.Minor() != wrote.Minor() && runs.Minor() != wrote.Minor()+1 {
		return fmt.Errorf("it was written by Kubernetes %s, and can only be read by that minor version or the next", m.Version)
	}
	return nil
}

// Continue moves to the next step once the present one is done. It must run after the syncer has been told of
// that step.
func (r Reconciler) Continue(ctx context.Context, s *scope.Scope) error {
	status := &s.ControlPlane.Status.Restore
	switch store := s.Components[names.Etcd]; status.Phase {
	case v1alpha1.Stopping:
		if !s.Drained() {
			return nil
		}
		status.Phase = v1alpha1.Replacing
	case v1alpha1.Replacing:
		if store == nil || store.CommonStatus().Etcd.RestoredID != status.AppliedID {
			if problem := s.ComponentProblem(component.Etcd, v1alpha1.ReadyCondition, health.Problem{}); problem.Fault() {
				s.Pending.Message = problem.Message
			}
			return nil
		}
		// The backup's kube-system may have another UID, which the syncer would take for a replaced cluster. Forget the
		// recorded one: after a restore the syncer sets aside the claims that the backup does not know.
		if s.NestedCluster != nil {
			if err := ssa.Annotate(ctx, r.Client, s.NestedCluster, func(annotations map[string]string) { delete(annotations, keys.Identity) }); err != nil {
				return err
			}
		}
		status.Phase, s.ControlPlane.Status.ResumedAt, s.ControlPlane.Status.Encryption.Complete = v1alpha1.Resuming, s.Timestamp(), nil
	case v1alpha1.Resuming:
		if server := s.Components[names.APIServer]; !component.RolledOut(server) || server.CommonSpec().Stopped || !r.RefreshTenant(s, status.AppliedID) {
			return nil
		}
		if err := r.SetAnnotation(ctx, s, keys.Restore, status.ID); err != nil {
			return err
		}
		s.ControlPlane.Status.Restore.Phase = v1alpha1.Restored
		r.Events.Eventf(s.ControlPlane, nil, corev1.EventTypeNormal, string(v1alpha1.Restored), "Restore", "The tenant runs on the data of %s", status.Archive.Path)
	}
	return nil
}

// findArchive returns the archive that spec.restore names, or why there is none yet.
func (r Reconciler) findArchive(ctx context.Context, s *scope.Scope) (*v1alpha1.Archive, string, error) {
	restore, backup := s.ControlPlane.Spec.Restore, &v1alpha1.NestedBackup{}
	if restore.Archive != nil {
		return restore.Archive.DeepCopy(), "", nil
	}
	err := r.Client.Get(ctx, client.ObjectKey{Namespace: s.ControlPlane.Namespace, Name: restore.BackupName}, backup)
	if err != nil || backup.Status.Phase != v1alpha1.BackupCompleted {
		return nil, "there is no completed NestedBackup " + restore.BackupName, client.IgnoreNotFound(err)
	}
	return backup.Status.Archive, "", nil
}
