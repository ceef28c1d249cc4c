package controllers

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

const checkPod = "restore-check"

// checkRestore has a pod read the whole archive. Only if that and its manifest pass are its keys taken and the control
// plane stopped.
func (r *controlPlaneReconciler) checkRestore(ctx context.Context, s *scope) error {
	if lookup.UsesNestedCluster(s.cluster) && (s.nestedCluster == nil || s.nestedCluster.Spec.TenantID == "") {
		s.cp.Status.Restore.Message = "waiting for the NestedCluster"
		return nil
	}
	source, missing, err := r.findArchive(ctx, s)
	if source == nil {
		s.cp.Status.Restore.Message = missing
		return err
	}
	contents, message, err := r.readArchive(ctx, s, source)
	if contents != nil {
		if refusal := errors.Join(s.admissible(contents.Manifest), usableKeys(*contents, s)); refusal != nil {
			message, err = refusal.Error(), archive.ErrUnusable
		}
	}
	status := &s.cp.Status.Restore
	if errors.Is(err, archive.ErrUnusable) {
		status.Phase, status.Message = v1alpha1.Refused, health.Clip(message)
		r.Events.Eventf(s.cp, nil, corev1.EventTypeWarning, v1alpha1.RestoreRefusedReason, "Restore", "%.900s", message)
		return nil
	} else if contents == nil {
		// The last try's reason stands while the next one starts.
		status.Message = health.Clip(cmp.Or(message, status.Message))
		return err
	}
	if err := r.takeKeys(ctx, s, *contents); err != nil {
		return err
	}
	if err := r.setOwnAnnotation(ctx, s, keys.Asleep, ""); err != nil {
		return err
	}
	// The file must not change between this reading and the next.
	source.SHA256 = contents.SHA256
	id := s.cp.Status.Restore.ID
	s.cp.Status.Restore = v1alpha1.RestoreStatus{ID: id, Phase: v1alpha1.Stopping, Archive: source, AppliedID: id + "-" + strconv.FormatInt(s.Now.Unix(), 10)}
	return nil
}

// readArchive returns the archive's contents, or else what there is to say.
func (r *controlPlaneReconciler) readArchive(ctx context.Context, s *scope, source *v1alpha1.Archive) (*archive.Contents, string, error) {
	// The tenant may have no CA yet, so the manager and the pod share a certificate that is good for nothing else.
	shared, err := r.Secret(ctx, s.cp, s.secret(s.tenant.CertificatesName(names.Task), names.Task), func(current ssa.Data) (ssa.Data, error) {
		if current != nil {
			return current, nil
		}
		root, err := pki.NewAuthority("restore", s.Now)
		if err != nil {
			return nil, err
		}
		ca, err := pki.LoadAuthority(root, s.Now)
		if err != nil {
			return nil, err
		}
		leaf := issued{file: workload.Own, by: ca, leaf: pki.Leaf{Name: "restore-check", Client: true, Hosts: []string{"localhost"}}}
		return bundle{copies: ssa.Data{workload.CAFile: root.Cert}, leaves: []issued{leaf}}.renew(nil, s.Now, false)
	})
	if err != nil {
		return nil, "", err
	}
	as, err := taskpod.Agent(ctx, r.Base, s.cp.Namespace, s.cp.Spec.Settings)
	if err != nil {
		return nil, "", err
	}
	task := workload.Task{Action: workload.Check, Tenant: s.tenant, Archive: source, ID: s.cp.Status.Restore.ID}
	// A volume that cannot be had where etcd is must show now, and not once the tenant has stopped.
	first := &corev1.Pod{}
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: s.cp.Namespace, Name: s.tenant.Member(0)}, first); client.IgnoreNotFound(err) != nil {
		return nil, "", err
	} else if source.Storage.Volume != nil && first.Spec.NodeName != "" {
		task.Node, as.Placement = first.Spec.NodeName, s.cp.Spec.Etcd.Placement
	}
	outcome, err := taskpod.Run(ctx, r.Base, s.cp, as, s.tenant.Name(checkPod), task)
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
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	contents, err := taskpod.Ask[archive.Contents](ctx, config, outcome.Pod, "/")
	if err != nil {
		return nil, err.Error(), nil
	}
	return &contents, "", nil
}

func usableKeys(c archive.Contents, s *scope) error {
	if s.cp.Spec.Restore.Copy || s.initialized() {
		return nil
	}
	for purpose := range authorityNames {
		if _, err := pki.LoadAuthority(pki.FromData(c.Keys[string(purpose)]), s.Now); err != nil {
			return fmt.Errorf("its %s cannot be used, so set spec.restore.copy to have new keys made: %w", purpose, err)
		}
	}
	return pki.CheckTokenKey(pki.FromData(c.Keys[string(secret.ServiceAccount)]))
}

// takeKeys adds the keys that decrypt the data. A tenant that comes back also gets its CAs and token key, but none that
// exists is replaced: that could undo a rotation.
func (r *controlPlaneReconciler) takeKeys(ctx context.Context, s *scope, c archive.Contents) error {
	for _, purpose := range workload.KeySecrets {
		if purpose == names.StorageKey || s.cp.Spec.Restore.Copy || s.initialized() {
			continue
		}
		if _, err := r.createRoot(ctx, s, purpose, c.Keys[string(purpose)]); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	storage, err := r.ensureRoot(ctx, s, names.StorageKey)
	if err != nil {
		return err
	}
	all := serverconfig.StorageKeys(storage.Data).With(c.Keys[names.StorageKey])
	if len(all) > len(storage.Data) && !s.madeRoot(storage) {
		return fmt.Errorf("the Secret %s lacks a key of the backup's, and is not the provider's to change", storage.Name)
	}
	return r.writeRoot(ctx, s, storage, func() (ssa.Data, error) { return all, nil })
}

func (r *controlPlaneReconciler) removeCheck(ctx context.Context, s *scope) error {
	return errors.Join(
		r.Remove(ctx, s.cp, &corev1.Pod{ObjectMeta: s.ownObject(s.tenant.Name(checkPod))}),
		r.Remove(ctx, s.cp, &corev1.Secret{ObjectMeta: s.ownObject(s.tenant.CertificatesName(names.Task))}),
	)
}
