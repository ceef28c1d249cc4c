package controlplane

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
)

// runPhases runs every phase whose inputs exist, so that one which fails holds up only the phases that need it. The order
// guards the tenant's data and keys: change it with care.
func (r *Reconciler) runPhases(ctx context.Context, s *scope.Scope) error {
	// run reports whether the phase ran and succeeded. After a stale read none runs: the reconcile is repeated at once.
	run := func(phase func(context.Context, *scope.Scope) error, inputs ...bool) bool {
		if slices.Contains(inputs, false) || s.Stale() {
			return false
		}
		err := phase(ctx, s)
		s.AddError(err)
		return err == nil
	}
	if !run(r.initialize) && !mayCreateObjects(s) {
		return s.Err()
	}
	migrated := run(r.syncState.Migrate)
	run(r.protection.Reconcile)
	run(r.sleep.AssignPort)
	decisions := run(r.apiConfig.RecordDecisions)
	sleep := run(r.sleep.Decide)
	services := run(r.service.Reconcile, sleep)
	run(r.sleep.Route, services)
	run(r.sleep.FindBackups)
	// The phases from here on can replace pods.
	if !run(r.rolloutBudget.Acquire) {
		return s.Err()
	}
	run(r.exposure.Reconcile, services)
	// An undeleted tenant must have its kept keys before a restore or a new key could take their place.
	recovered := run(r.firstStart.RecoverKeys)
	admitted := run(r.firstStart.LimitDeletedTenants, recovered)
	restore := run(r.restore.Begin, admitted) || s.KeepsItsData()
	roots := run(reportingCertificates(r.rootKeys.Reconcile), restore)
	storage := run(r.externalEtcd.Join, roots)
	// Neither etcd nor an API server is made before its NetworkPolicy.
	policies := run(r.networkPolicy.Reconcile, storage || s.ControlPlane.Spec.Etcd.External == nil) || hasServers(s)
	configured := run(r.apiConfig.BuildFiles, decisions, storage)
	users := run(reportingCertificates(r.userCA.Reconcile), roots)
	run(r.userCA.AwaitAcceptance, users)
	certificates := run(reportingCertificates(r.certificates.Reconcile), services, configured, users)
	components := run(r.rollout.Reconcile, certificates, policies)
	run(r.sleep.ResumeComponents, sleep, restore, !components)
	kubeconfig := run(r.kubeconfig.Reconcile, services, roots, certificates || s.Initialized())
	toldSyncer := run(r.syncState.Reconcile, migrated, kubeconfig)
	run(r.rolloutBudget.Finish, components)
	run(r.sleep.PollWaker, sleep)
	run(r.restore.Continue, components, toldSyncer)
	run(r.rotation.Continue, components, toldSyncer)
	run(r.userCA.ContinueRevocation, certificates, kubeconfig)
	run(r.userCA.MaintainAccess, certificates, kubeconfig)
	run(r.encryption.EncryptStored, components, kubeconfig)
	// This comes last, as the other phases have acted for a tenant that is awake.
	run(r.sleep.SleepKeepingPods, sleep, kubeconfig)
	return s.Err()
}

// mayCreateObjects reports whether objects may be made: the finalizer will remove them, and the endpoint is known.
func mayCreateObjects(s *scope.Scope) bool {
	return controllerutil.ContainsFinalizer(s.ControlPlane, keys.ControlPlaneFinalizer) && s.ControlPlane.Spec.ControlPlaneEndpoint.IsValid()
}

// hasServers reports whether the API server has been made, and etcd unless that is external.
func hasServers(s *scope.Scope) bool {
	return s.Components[names.APIServer] != nil && (s.Components[names.Etcd] != nil || s.ControlPlane.Spec.Etcd.External != nil)
}

// reportingCertificates has a phase report in the condition CertificatesAvailable.
func reportingCertificates(phase func(context.Context, *scope.Scope) error) func(context.Context, *scope.Scope) error {
	return func(ctx context.Context, s *scope.Scope) error {
		err := phase(ctx, s)
		// The condition becomes true only after the last such phase.
		if !requeue.IsStale(err) && (err != nil || s.CertificateHashes != nil) {
			health.SetCondition(s.ControlPlane, v1alpha1.CertificatesAvailableCondition, health.FromError(err))
		}
		return err
	}
}
