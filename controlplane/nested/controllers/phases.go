package controllers

import (
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// runPhases runs every phase whose inputs exist, so that one which fails holds up only what needs it.
func (r *controlPlaneReconciler) runPhases(ctx context.Context, s *scope) error {
	// run reports whether the phase ran and succeeded. After a stale read none runs: the reconcile is repeated at once.
	run := func(phase func(context.Context, *scope) error, inputs ...bool) bool {
		if slices.Contains(inputs, false) || slices.ContainsFunc(s.errs, requeue.IsStale) {
			return false
		}
		err := phase(ctx, s)
		s.addError(err)
		return err == nil
	}
	if !run(r.claim) && !s.claimed() {
		return s.outcome()
	}
	run(r.protect)
	decisions := run(r.recordDecisions)
	sleep := run(r.decideSleep)
	services := run(r.ensureServices, sleep)
	run(r.findBackups)
	// What follows can replace pods.
	if !run(r.acquireRolloutSlot) {
		return s.outcome()
	}
	run(r.ensureExposure, services)
	// A tenant that comes back must have its kept keys before a restore or a new key could take their place.
	recovered := run(r.recoverKeys)
	admitted := run(r.limitDeletedTenants, recovered)
	restore := run(r.beginRestore, admitted) || s.keepsItsData()
	roots := run(certifying(r.ensureRoots), restore)
	storage := run(r.joinSharedEtcd, roots)
	// Neither etcd nor an API server is made before its NetworkPolicy.
	policies := run(r.ensurePolicies, storage || s.cp.Spec.Etcd.External == nil) || s.hasServers()
	configured := run(r.configure, decisions, storage)
	users := run(certifying(r.ensureUserAuthority), roots)
	run(r.awaitUserAuthority, users)
	certificates := run(certifying(r.issueCertificates), services, configured, users)
	components := run(r.ensureComponents, certificates, policies)
	run(r.resumeComponents, sleep, restore, !components)
	kubeconfig := run(r.ensureKubeconfig, services, roots, certificates || s.initialized())
	run(r.ensureWaker, certificates)
	run(r.finishRollout, components)
	run(r.askWaker, s.admin.Cert != nil)
	run(r.continueRestore, components, kubeconfig)
	run(r.continueRotation, components, kubeconfig)
	run(r.continueRevocation, certificates, kubeconfig)
	run(r.maintainAccess, certificates, kubeconfig)
	run(r.encryptStored, components, kubeconfig)
	return s.outcome()
}

// addError has an error reported and the reconcile tried again. A phase calls it for one that leaves its results usable.
func (s *scope) addError(err error) {
	if err != nil {
		s.errs = append(s.errs, err)
	}
}

// outcome returns a stale read alone, or else all failures, or else the first reason to wait.
func (s *scope) outcome() error {
	if i := slices.IndexFunc(s.errs, requeue.IsStale); i >= 0 {
		return s.errs[i]
	}
	failures := slices.DeleteFunc(slices.Clone(s.errs), health.IsWait)
	if len(failures) == 0 && len(s.errs) > 0 {
		return s.errs[0]
	}
	return errors.Join(failures...)
}

// claimed reports whether objects may be made: the finalizer will remove them, and the endpoint is known.
func (s *scope) claimed() bool {
	return controllerutil.ContainsFinalizer(s.cp, keys.ControlPlaneFinalizer) && s.cp.Spec.ControlPlaneEndpoint.IsValid()
}

// keepsItsData reports whether the control plane has served, and no restore has got past checking its archive.
func (s *scope) keepsItsData() bool {
	harmless := []v1alpha1.RestorePhase{"", v1alpha1.Checking, v1alpha1.Refused, v1alpha1.Restored}
	return s.initialized() && slices.Contains(harmless, s.cp.Status.Restore.Phase) && slices.Contains(harmless, s.saved.Status.Restore.Phase)
}

// hasServers reports whether the API server has been made, and etcd unless that is external.
func (s *scope) hasServers() bool {
	return s.components[names.APIServer] != nil && (s.components[names.Etcd] != nil || s.cp.Spec.Etcd.External != nil)
}

// resumeComponents wakes a tenant whose components cannot be brought up to date, as they were when it fell asleep.
func (r *controlPlaneReconciler) resumeComponents(ctx context.Context, s *scope) error {
	if s.stopped() || !s.keepsItsData() {
		return nil
	}
	for _, k := range s.wantedKinds() {
		live := s.components[k.Name]
		if live == nil || !live.CommonSpec().Stopped || (k.After == names.APIServer && !s.serving()) {
			continue
		}
		resumed := live.DeepCopyObject().(v1alpha1.Component)
		resumed.CommonSpec().Stopped = false
		if err := r.Client.Patch(ctx, resumed, client.MergeFrom(live), ssa.FieldManager); err != nil {
			return err
		}
		s.components[k.Name] = resumed
	}
	return nil
}
