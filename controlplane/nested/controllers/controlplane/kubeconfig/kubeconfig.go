// Package kubeconfig writes a tenant's kubeconfig Secret.
package kubeconfig

import (
	"context"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/userca"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Reconciler writes the kubeconfig Secret.
type Reconciler struct {
	phase.Clients
}

// externalKubeconfig is the key of people's kubeconfig for the first of status.endpoints.
const externalKubeconfig = "external"

// Reconcile writes the kubeconfigs once there is an API server to answer, so that those who watch
// for the Secret do not start with a failure and a back-off.
func (r Reconciler) Reconcile(ctx context.Context, s *scope.Scope) error {
	if !s.Initialized() && !s.Serving() {
		return nil
	}
	want := s.NewSecret(s.SecretKey(secret.Kubeconfig).Name, "")
	_, err := r.Secret(ctx, s.ControlPlane, want, func(current ssa.Data) (ssa.Data, error) { return kubeconfigs(s, current) })
	if err == nil {
		s.ControlPlane.Status.Initialization.ControlPlaneInitialized = new(true)
	}
	return err
}

// kubeconfigs returns the one for the provider and Cluster API, and those for people.
func kubeconfigs(s *scope.Scope, current ssa.Data) (_ ssa.Data, err error) {
	admin, ca := s.Tenant.Cluster+"-admin", s.Roots.ClusterCA
	leaf := pki.Leaf{Name: "kubernetes-super-admin", Groups: []string{user.SystemPrivilegedGroup}, Client: true}
	if s.Admin, err = ca.Ensure(credentials(current[secret.KubeconfigDataName], admin), leaf, s.Now); err != nil {
		return nil, err
	}
	// An API server of the first release knows no user CA, so what people have stays until it is replaced. That is so
	// only under a cluster CA that a revocation replaces too, or that a user brought.
	people := credentials(current[names.UserKubeconfig], admin)
	firstRelease := people.Cert == nil && pki.HasUnmarked(ca.Cert) && s.Initialized() && !s.Stopped() && !s.IsCurrent(names.APIServer)
	if s.UserCA.Authority != nil && !firstRelease {
		if people, err = s.UserCA.Ensure(people, userca.AdminLeaf, s.Now); err != nil {
			return nil, err
		}
	}
	data, server := ssa.Data{}, "https://"+s.ControlPlane.Spec.ControlPlaneEndpoint.String()
	put := func(key, server string, pair pki.Pair) {
		if err == nil {
			data[key], err = Encode(s.Tenant.Cluster, admin,
				api.Cluster{Server: server, CertificateAuthorityData: ca.Cert}, api.AuthInfo{ClientCertificateData: pair.Cert, ClientKeyData: pair.Key})
		}
	}
	put(secret.KubeconfigDataName, server, s.Admin)
	if people.Cert == nil {
		if external := current[externalKubeconfig]; external != nil {
			data[externalKubeconfig] = external
		}
		return data, err
	}
	put(names.UserKubeconfig, server, people)
	if endpoints := s.ControlPlane.Status.Endpoints; len(endpoints) > 0 {
		put(externalKubeconfig, endpoints[0].URL, people)
	}
	return data, err
}

// credentials returns a user's certificate and key from a kubeconfig, or nothing if it has none.
func credentials(kubeconfig []byte, name string) pki.Pair {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil || config.AuthInfos[name] == nil {
		return pki.Pair{}
	}
	return pki.Pair{Cert: config.AuthInfos[name].ClientCertificateData, Key: config.AuthInfos[name].ClientKeyData}
}

// Encode returns a kubeconfig with one cluster and one user.
func Encode(clusterName, userName string, cluster api.Cluster, auth api.AuthInfo) ([]byte, error) {
	contextName := userName + "@" + clusterName
	return clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{clusterName: &cluster},
		AuthInfos:      map[string]*api.AuthInfo{userName: &auth},
		Contexts:       map[string]*api.Context{contextName: {Cluster: clusterName, AuthInfo: userName}},
		CurrentContext: contextName,
	})
}

// MountedPath returns where a component's pod has a file of its Secret.
func MountedPath(file string) string { return workload.CertificatesDir + "/" + file }

// Mounted returns a kubeconfig whose files are those of the Secret that it is in.
func Mounted(server, cluster, certificate string) ([]byte, error) {
	return Encode(cluster, "component",
		api.Cluster{Server: server, CertificateAuthority: MountedPath(workload.CAFile)},
		api.AuthInfo{ClientCertificate: MountedPath(workload.CertFile(certificate)), ClientKey: MountedPath(workload.KeyFile(certificate))})
}
