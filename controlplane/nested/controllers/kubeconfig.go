package controllers

import (
	"context"
	"strconv"
	"strings"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/owned"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// ensureKubeconfig writes the administrator's kubeconfig once there is an API server to answer, so that those who watch
// for the Secret do not start with a failure and a back-off.
func (r *controlPlaneReconciler) ensureKubeconfig(ctx context.Context, s *scope) error {
	if !s.initialized() && !s.serving() {
		return nil
	}
	want := s.secret(s.secretKey(secret.Kubeconfig).Name, "")
	want.Annotations = map[string]string{
		keys.InternalAddress: strings.Join(s.internal.Spec.ClusterIPs, ","),
		keys.Scheduler:       strconv.FormatBool(s.cp.Spec.Scheduler != nil),
	}
	_, err := r.Secret(ctx, s.cp, want, func(current owned.Data) (owned.Data, error) {
		admin := s.tenant.Cluster + "-admin"
		leaf := pki.Leaf{Name: "kubernetes-admin", Groups: []string{user.SystemPrivilegedGroup}, Client: true}
		pair, err := s.ca.Ensure(credentials(current[secret.KubeconfigDataName], admin), leaf, s.now)
		if err != nil {
			return nil, err
		}
		kubeconfig, err := encodeKubeconfig(s.tenant.Cluster, admin,
			api.Cluster{Server: "https://" + s.cp.Spec.ControlPlaneEndpoint.String(), CertificateAuthorityData: s.ca.Cert},
			api.AuthInfo{ClientCertificateData: pair.Cert, ClientKeyData: pair.Key})
		return owned.Data{secret.KubeconfigDataName: kubeconfig}, err
	})
	if err == nil {
		s.cp.Status.Initialization.ControlPlaneInitialized = new(true)
	}
	return err
}

// credentials returns a user's certificate and key from a kubeconfig, or nothing if it has none.
func credentials(kubeconfig []byte, name string) pki.Pair {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil || config.AuthInfos[name] == nil {
		return pki.Pair{}
	}
	return pki.Pair{Cert: config.AuthInfos[name].ClientCertificateData, Key: config.AuthInfos[name].ClientKeyData}
}

func encodeKubeconfig(clusterName, userName string, cluster api.Cluster, auth api.AuthInfo) ([]byte, error) {
	contextName := userName + "@" + clusterName
	return clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{clusterName: &cluster},
		AuthInfos:      map[string]*api.AuthInfo{userName: &auth},
		Contexts:       map[string]*api.Context{contextName: {Cluster: clusterName, AuthInfo: userName}},
		CurrentContext: contextName,
	})
}
