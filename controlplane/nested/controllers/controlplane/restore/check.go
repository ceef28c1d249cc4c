package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/agent"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/archive"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/certificates"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/rootkeys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/lookup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/taskpod"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/serverconfig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// CheckPod ends the name of the pod that checks an archive.
const CheckPod = "restore-check"

// checkRestore has a pod read the whole archive. Only if that and its manifest pass are its keys taken and the control
// plane stopped.
func (r Reconciler) checkRestore(ctx context.Context, s *scope.Scope) error {
	if lookup.UsesNestedCluster(s.Cluster) && (s.NestedCluster == nil || s.NestedCluster.Spec.TenantID == "") {
		s.ControlPlane.Status.Restore.Message = "waiting for the NestedCluster"
		return nil
	}
	source, missing, err := r.findArchive(ctx, s)
	if source == nil {
		s.ControlPlane.Status.Restore.Message = missing
		return err
	}
	contents, message, err := r.readArchive(ctx, s, source)
	if contents != nil {
		if refusal := errors.Join(admissible(s, contents.Manifest), usableKeys(*contents, s)); refusal != nil {
			message, err = refusal.Error(), archive.ErrUnusable
		}
	}
	status := &s.ControlPlane.Status.Restore
	if errors.Is(err, archive.ErrUnusable) {
		status.Phase, status.Message = v1alpha1.Refused, health.Clip(message)
		r.Events.Eventf(s.ControlPlane, nil, corev1.EventTypeWarning, v1alpha1.RestoreRefusedReason, "Restore", "%.900s", message)
		return nil
	} else if contents == nil {
		// Keep the last attempt's message while the next one starts.
		status.Message = health.Clip(cmp.Or(message, status.Message))
		return err
	}
	if err := r.takeKeys(ctx, s, *contents); err != nil {
		return err
	}
	if err := r.SetAnnotation(ctx, s, keys.Asleep, ""); err != nil {
		return err
	}
	// The file must not change between this reading and the next.
	source.SHA256 = contents.SHA256
	id := s.ControlPlane.Status.Restore.ID
	s.ControlPlane.Status.Restore = v1alpha1.RestoreStatus{ID: id, Phase: v1alpha1.Stopping, Archive: source, AppliedID: id + "-" + strconv.FormatInt(s.Now.Unix(), 10)}
	return nil
}

// readArchive returns the archive's contents, or else a message that says why they are not there yet.
func (r Reconciler) readArchive(ctx context.Context, s *scope.Scope, source *v1alpha1.Archive) (*archive.Contents, string, error) {
	// The tenant may have no CA yet, so the manager and the pod share a certificate that is good for nothing else.
	shared, err := r.Secret(ctx, s.ControlPlane, s.NewSecret(s.Tenant.CertificatesName(names.Task), names.Task), func(current ssa.Data) (ssa.Data, error) {
		if current != nil {
			return current, nil
		}
		return certificates.ForRestoreCheck(s.Now)
	})
	if err != nil {
		return nil, "", err
	}
	as, err := taskpod.Agent(ctx, r.Base, s.ControlPlane.Namespace, s.ControlPlane.Spec.Settings)
	if err != nil {
		return nil, "", err
	}
	task := workload.Task{Action: workload.Check, Tenant: s.Tenant, Archive: source, ID: s.ControlPlane.Status.Restore.ID}
	// A volume that cannot be had where etcd is must show now, and not once the tenant has stopped.
	first := &corev1.Pod{}
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: s.ControlPlane.Namespace, Name: s.Tenant.Member(0)}, first); client.IgnoreNotFound(err) != nil {
		return nil, "", err
	} else if source.Storage.Volume != nil && first.Spec.NodeName != "" {
		task.Node, as.Placement = first.Spec.NodeName, s.ControlPlane.Spec.Etcd.Placement
	}
	outcome, err := taskpod.Run(ctx, r.Base, s.ControlPlane, as, s.Tenant.Name(CheckPod), task)
	switch {
	case err != nil:
		return nil, "", err
	case outcome.ExitCode == agent.Unusable:
		return nil, outcome.Message, archive.ErrUnusable
	case outcome.Pod == nil || !podspec.Ready(outcome.Pod):
		return nil, outcome.Message, taskpod.Retry(ctx, r.Base, outcome)
	}
	config, err := pki.Mutual(pki.FromData(shared), shared[workload.CAFile])
	if err != nil {
		return nil, "", err
	}
	ctx, cancel := context.WithTimeout(ctx, phase.RequestTimeout)
	defer cancel()
	contents, err := taskpod.Ask[archive.Contents](ctx, config, outcome.Pod, "/")
	if err != nil {
		return nil, err.Error(), nil
	}
	return &contents, "", nil
}

func usableKeys(c archive.Contents, s *scope.Scope) error {
	if s.ControlPlane.Spec.Restore.Copy || s.Initialized() {
		return nil
	}
	for purpose := range rootkeys.AuthorityNames {
		if _, err := pki.LoadAuthority(pki.FromData(c.Keys[string(purpose)]), s.Now); err != nil {
			return fmt.Errorf("its %s cannot be used, so set spec.restore.copy to have new keys made: %w", purpose, err)
		}
	}
	return pki.CheckTokenKey(pki.FromData(c.Keys[string(secret.ServiceAccount)]))
}

// takeKeys adds the keys that decrypt the data. A tenant that is recreated from its backup also gets its CAs and token key, but none that
// exists is replaced: that could undo a rotation.
func (r Reconciler) takeKeys(ctx context.Context, s *scope.Scope, c archive.Contents) error {
	for _, purpose := range workload.KeySecrets {
		if purpose == names.StorageKey || s.ControlPlane.Spec.Restore.Copy || s.Initialized() {
			continue
		}
		if _, err := r.Keys.Create(ctx, s, purpose, c.Keys[string(purpose)]); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	storage, err := r.Keys.Ensure(ctx, s, names.StorageKey)
	if err != nil {
		return err
	}
	all := serverconfig.StorageKeys(storage.Data).With(c.Keys[names.StorageKey])
	if len(all) > len(storage.Data) && !s.OwnsSecret(storage) {
		return fmt.Errorf("the Secret %s lacks a key of the backup's, and is not the provider's to change", storage.Name)
	}
	return r.Keys.Write(ctx, s, storage, func() (ssa.Data, error) { return all, nil })
}

func (r Reconciler) removeCheck(ctx context.Context, s *scope.Scope) error {
	return errors.Join(
		r.Remove(ctx, s.ControlPlane, &corev1.Pod{ObjectMeta: s.ObjectMeta(s.Tenant.Name(CheckPod))}),
		r.Remove(ctx, s.ControlPlane, &corev1.Secret{ObjectMeta: s.ObjectMeta(s.Tenant.CertificatesName(names.Task))}),
	)
}
