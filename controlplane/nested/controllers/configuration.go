package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/async"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/etcd"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/serverconfig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// configure writes the API server's optional files from the settings.
func (r *controlPlaneReconciler) configure(ctx context.Context, s *scope) (err error) {
	spec, files := s.cp.Spec, ssa.Data{}
	if err := r.decideEncryption(ctx, s); err != nil {
		return err
	}
	if s.authorization, err = r.authorizationFiles(); err != nil {
		return err
	}
	var encrypted []string
	if s.cp.Status.Encryption.Readable {
		encrypted = serverconfig.Encrypted(spec.Encryption)
	}
	if files[workload.EncryptionFile], err = serverconfig.Encryption(s.roots.storage, encrypted); err != nil {
		return err
	}
	// A setting that is wrong must stop neither renewal nor waking, so the file stays as it is.
	live := &corev1.Secret{}
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: s.tenant.Namespace, Name: s.tenant.CertificatesName(names.APIServer)}, live); client.IgnoreNotFound(err) != nil {
		return err
	}
	put := func(file string, content []byte, err error) {
		if err != nil {
			s.pending, content = health.Worse(s.pending, health.FromError(err)), live.Data[file]
		}
		if content != nil {
			files[file] = content
		}
	}
	if spec.OIDC != nil {
		content, err := serverconfig.Authentication(*spec.OIDC, s.cp.Status.ServiceAccountIssuers)
		put(workload.AuthenticationFile, content, err)
	}
	if spec.Audit != nil || spec.Sleep != nil {
		content, err := serverconfig.AuditPolicy(spec.Audit, spec.Sleep != nil)
		put(workload.AuditPolicyFile, content, err)
	}
	if spec.Sleep != nil && files[workload.AuditPolicyFile] != nil {
		files[workload.ActivityFile], err = mountedKubeconfig(s.tenant.WakerURL()+waker.AuditPath, s.tenant.Cluster, workload.KubeletClient)
	}
	s.configurations = files
	return err
}

// authorizationFiles keep the tenant's RBAC from failing the probes, or locking out its administrators.
func (r *controlPlaneReconciler) authorizationFiles() (ssa.Data, error) {
	// The provider's serving CA is among those for kubelets.
	syncer := api.Cluster{Server: "https://" + names.Host(names.Syncer, r.OwnNamespace) + names.AuthorizerPath, CertificateAuthority: mounted(workload.KubeletCAFile)}
	kubeconfig, err := encodeKubeconfig(names.Syncer, names.APIServer, syncer, api.AuthInfo{})
	if err != nil {
		return nil, err
	}
	authorizers, err := serverconfig.Authorization(mounted(workload.AuthorizerFile))
	return ssa.Data{workload.AuthorizerFile: kubeconfig, workload.AuthorizationFile: authorizers}, err
}

func mounted(file string) string { return workload.CertificatesDir + "/" + file }

// decideEncryption lets an API server encrypt only when no other would fail to read what it writes.
func (r *controlPlaneReconciler) decideEncryption(ctx context.Context, s *scope) error {
	status := &s.cp.Status.Encryption
	if status.Readable {
		return nil
	}
	server, exists := s.components[names.APIServer].(*v1alpha1.NestedAPIServer)
	hasKey := exists && slices.Contains(server.Spec.Configurations, workload.EncryptionFile)
	if exists && max(server.Spec.Replicas, s.replicas()) > 1 && (!hasKey || !component.RolledOut(server)) {
		return nil
	}
	status.Readable = true
	// A retained volume holds what this key or none wrote, so only one that is new is known to be all encrypted.
	if !exists && s.cp.Spec.Restore == nil && !s.hasEarlierData() {
		status.Complete = serverconfig.Encrypted(v1alpha1.Encryption{Disabled: s.cp.Spec.Encryption.Disabled})
	}
	return r.saveStatus(ctx, s)
}

// mountedKubeconfig returns a kubeconfig whose files are those of the Secret that it is in.
func mountedKubeconfig(server, cluster, certificate string) ([]byte, error) {
	return encodeKubeconfig(cluster, "component",
		api.Cluster{Server: server, CertificateAuthority: mounted(workload.CAFile)},
		api.AuthInfo{ClientCertificate: mounted(workload.CertFile(certificate)), ClientKey: mounted(workload.KeyFile(certificate))})
}

// joinSharedEtcd gets the tenant its user and prefix in an external etcd.
func (r *controlPlaneReconciler) joinSharedEtcd(ctx context.Context, s *scope) error {
	if s.cp.Spec.Etcd.External == nil {
		return nil
	}
	shared, version, err := r.sharedEtcd(ctx, s)
	if err == nil {
		id := s.sharedID(s.roots.storage)
		s.shared, err = shared, r.controlPlaneTasks.Do(s.key(), "admit", version+id, func(ctx context.Context) error { return shared.AddTenant(ctx, id) })
	}
	if !errors.Is(err, async.ErrPending) {
		health.SetCondition(s.cp, v1alpha1.EtcdAvailableCondition, health.FromError(err))
	}
	switch {
	// A tenant that has been admitted needs no more of root.
	case s.shared != nil && s.components[names.APIServer] != nil:
		return nil
	case errors.Is(err, async.ErrPending):
		return health.Wait(v1alpha1.WaitingForComponentReason, "Waiting for the external etcd")
	}
	return err
}

// sharedEtcd reads the Secret from the provider's namespace, as it gives power over every tenant in that etcd.
func (r *controlPlaneReconciler) sharedEtcd(ctx context.Context, s *scope) (shared *etcd.External, version string, err error) {
	key, found := client.ObjectKey{Namespace: r.OwnNamespace, Name: s.cp.Spec.Etcd.External.SecretName}, &corev1.Secret{}
	if err = r.Get(ctx, key, found); err == nil {
		shared, err = etcd.ExternalFrom(found.Data, s.Now)
	}
	if err != nil {
		return nil, "", fmt.Errorf("spec.etcd.external: the Secret %s: %w", key, err)
	}
	return shared, found.ResourceVersion, nil
}

// sharedID names the tenant in an external etcd. The namespace is part of it, so a copy of the id leads nowhere.
func (s *scope) sharedID(storage serverconfig.StorageKeys) string {
	return etcd.ExternalID(s.tenant.Namespace, storage.ID())
}
