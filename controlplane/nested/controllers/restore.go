package controllers

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/archive"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// restoring reports whether a restore has been asked for, and is neither over nor refused.
func (s *scope) restoring() bool {
	return s.cp.Status.Restore.Active()
}

// beginRestore takes up a new spec.restore and checks its archive. A new control plane does not start before that passes.
func (r *controlPlaneReconciler) beginRestore(ctx context.Context, s *scope) (err error) {
	status, id := &s.cp.Status.Restore, ""
	if s.cp.Spec.Restore != nil {
		if id, err = ssa.Hash(s.cp.Spec.Restore); err != nil {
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
	if err := r.saveStatus(ctx, s); err != nil {
		return err
	}
	if status.Phase != v1alpha1.Checking {
		if err := r.removeCheck(ctx, s); err != nil {
			return err
		}
	}
	if !s.restoring() && status.Phase != v1alpha1.Refused {
		return nil
	}
	problem := health.Problem{Reason: v1alpha1.RestoringReason, Message: string(status.Phase)}
	if status.Phase == v1alpha1.Refused {
		problem = health.Problem{Reason: v1alpha1.RestoreRefusedReason, Message: "spec.restore is refused, and nothing was touched"}
	}
	if status.Message != "" {
		problem.Message += ": " + status.Message
	}
	s.pending = health.Worse(problem, s.pending)
	if !s.initialized() && (status.Phase == v1alpha1.Checking || status.Phase == v1alpha1.Refused) {
		return health.Wait(problem.Reason, problem.Message)
	}
	return nil
}

// admissible returns why a control plane must not take an archive's data, or nil.
func (s *scope) admissible(m archive.Manifest) error {
	own := m.TenantID == "" && m.Namespace == s.tenant.Namespace && m.Cluster == s.tenant.Cluster && s.nestedCluster == nil
	if own = own || (s.nestedCluster != nil && m.TenantID == s.nestedCluster.Spec.TenantID); !own && !s.cp.Spec.Restore.Copy {
		return fmt.Errorf("it is a backup of another tenant, %s/%s: set spec.restore.copy to take its data all the same, "+
			"or bring that tenant back by giving a new NestedCluster the spec.tenantID %q", m.Namespace, m.Cluster, m.TenantID)
	}
	wrote, err := version.ParseSemantic(m.Version)
	if err != nil {
		return errors.New("it does not say which Kubernetes wrote it")
	}
	if runs := version.MustParseSemantic(s.cp.Spec.Version); runs.Minor() != wrote.Minor() && runs.Minor() != wrote.Minor()+1 {
		return fmt.Errorf("it was written by Kubernetes %s, and can only be read by that minor version or the next", m.Version)
	}
	return nil
}

// continueRestore ends a phase once it is in effect. It runs after the kubeconfig's Secret has told the syncer.
func (r *controlPlaneReconciler) continueRestore(ctx context.Context, s *scope) error {
	status := &s.cp.Status.Restore
	switch store := s.components[names.Etcd]; status.Phase {
	case v1alpha1.Stopping:
		if !s.drained() {
			return nil
		}
		status.Phase = v1alpha1.Replacing
	case v1alpha1.Replacing:
		if store == nil || store.CommonStatus().Etcd.RestoredID != status.AppliedID {
			if problem := s.problem(component.Etcd, v1alpha1.ReadyCondition, health.Problem{}); problem.Fault() {
				s.pending.Message = problem.Message
			}
			return nil
		}
		// The backup's kube-system may be another. What the syncer's brake guards is set aside instead.
		if s.nestedCluster != nil {
			if err := ssa.Annotate(ctx, r.Client, s.nestedCluster, func(annotations map[string]string) { delete(annotations, keys.Identity) }); err != nil {
				return err
			}
		}
		status.Phase, s.cp.Status.ResumedAt, s.cp.Status.Encryption.Complete = v1alpha1.Resuming, s.Timestamp(), nil
	case v1alpha1.Resuming:
		if server := s.components[names.APIServer]; !component.RolledOut(server) || server.CommonSpec().Stopped || !r.refreshTenant(s, status.AppliedID) {
			return nil
		}
		if err := r.setOwnAnnotation(ctx, s, keys.Restore, status.ID); err != nil {
			return err
		}
		s.cp.Status.Restore.Phase = v1alpha1.Restored
		r.Events.Eventf(s.cp, nil, corev1.EventTypeNormal, string(v1alpha1.Restored), "Restore", "The tenant runs on the data of %s", status.Archive.Path)
	}
	return nil
}

// drained reports whether no API server is left.
func (s *scope) drained() bool {
	server := s.components[names.APIServer]
	return server == nil || (server.CommonSpec().Stopped && component.Observed(server) && ptr.Deref(server.CommonStatus().Replicas, 0) == 0)
}

// seed returns what etcd is to start anew from. It is asked for only while no API server runs.
func (s *scope) seed() *v1alpha1.Seed {
	if status := s.cp.Status.Restore; status.Phase == v1alpha1.Replacing {
		return &v1alpha1.Seed{ID: status.AppliedID, Archive: status.Archive}
	}
	return nil
}

// findArchive returns the archive that spec.restore names, or why there is none yet.
func (r *controlPlaneReconciler) findArchive(ctx context.Context, s *scope) (*v1alpha1.Archive, string, error) {
	restore, backup := s.cp.Spec.Restore, &v1alpha1.NestedBackup{}
	if restore.Archive != nil {
		return restore.Archive.DeepCopy(), "", nil
	}
	err := r.Client.Get(ctx, client.ObjectKey{Namespace: s.cp.Namespace, Name: restore.BackupName}, backup)
	if err != nil || backup.Status.Phase != v1alpha1.BackupCompleted {
		return nil, "there is no completed NestedBackup " + restore.BackupName, client.IgnoreNotFound(err)
	}
	return backup.Status.Archive, "", nil
}
