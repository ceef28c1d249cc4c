// Package apiconfig works out the API server's configuration: its Service ranges, token issuers and configuration files.
package apiconfig

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/encryption"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/kubeconfig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/serverconfig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Reconciler adds the configuration to the scope.
type Reconciler struct {
	phase.Clients
	Encryption encryption.Reconciler
}

// BuildFiles writes the API server's optional files from the settings.
func (r Reconciler) BuildFiles(ctx context.Context, s *scope.Scope) (err error) {
	spec, files := s.ControlPlane.Spec, ssa.Data{}
	if err := r.Encryption.Decide(ctx, s); err != nil {
		return err
	}
	if s.Authorization, err = r.authorizationFiles(); err != nil {
		return err
	}
	var encrypted []string
	if s.ControlPlane.Status.Encryption.Readable {
		encrypted = serverconfig.Encrypted(spec.Encryption)
	}
	if files[workload.EncryptionFile], err = serverconfig.Encryption(s.Roots.StorageKeys, encrypted); err != nil {
		return err
	}
	// A setting that is wrong must stop neither renewal nor waking, so the file stays as it is.
	live := &corev1.Secret{}
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: s.Tenant.Namespace, Name: s.Tenant.CertificatesName(names.APIServer)}, live); client.IgnoreNotFound(err) != nil {
		return err
	}
	put := func(file string, content []byte, err error) {
		if err != nil {
			s.Pending, content = health.Worse(s.Pending, health.FromError(err)), live.Data[file]
		}
		if content != nil {
			files[file] = content
		}
	}
	if spec.OIDC != nil {
		content, err := serverconfig.Authentication(*spec.OIDC, s.ControlPlane.Status.ServiceAccountIssuers)
		put(workload.AuthenticationFile, content, err)
	}
	if spec.Audit != nil || spec.Sleep != nil {
		content, err := serverconfig.AuditPolicy(spec.Audit, spec.Sleep != nil)
		put(workload.AuditPolicyFile, content, err)
	}
	if spec.Sleep != nil && files[workload.AuditPolicyFile] != nil {
		files[workload.ActivityFile], err = kubeconfig.Mounted(s.Tenant.ActivityURL()+waker.AuditPath, s.Tenant.Cluster, workload.KubeletClient)
	}
	s.Configurations = files
	return err
}

// authorizationFiles keep the tenant's RBAC from failing the probes, or locking out its administrators.
func (r Reconciler) authorizationFiles() (ssa.Data, error) {
	// The provider's serving CA is among those for kubelets.
	syncer := api.Cluster{Server: "https://" + names.Host(names.Syncer, r.OwnNamespace) + names.AuthorizerPath, CertificateAuthority: kubeconfig.MountedPath(workload.KubeletCAFile)}
	authorizer, err := kubeconfig.Encode(names.Syncer, names.APIServer, syncer, api.AuthInfo{})
	if err != nil {
		return nil, err
	}
	authorizers, err := serverconfig.Authorization(kubeconfig.MountedPath(workload.AuthorizerFile))
	return ssa.Data{workload.AuthorizerFile: authorizer, workload.AuthorizationFile: authorizers}, err
}
