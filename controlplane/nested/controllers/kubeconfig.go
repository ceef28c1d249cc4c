package controllers

import (
	"context"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// externalKubeconfig is the key of people's kubeconfig for the first of status.endpoints.
const externalKubeconfig = "external"

// ensureKubeconfig writes the kubeconfigs once there is an API server to answer, so that those who watch
// for the Secret do not start with a failure and a back-off.
func (r *controlPlaneReconciler) ensureKubeconfig(ctx context.Context, s *scope) error {
	if !s.initialized() && !s.serving() {
		return nil
	}
	want := s.secret(s.secretKey(secret.Kubeconfig).Name, "")
	var err error
	if want.Annotations, err = r.syncerNotes(ctx, s); err != nil {
		return err
	}
	_, err = r.Secret(ctx, s.cp, want, s.kubeconfigs)
	if err == nil {
		s.cp.Status.Initialization.ControlPlaneInitialized = new(true)
	}
	return err
}

// kubeconfigs returns the one for the provider and Cluster API, and those for people.
func (s *scope) kubeconfigs(current ssa.Data) (_ ssa.Data, err error) {
	admin, ca := s.tenant.Cluster+"-admin", s.roots.cluster
	leaf := pki.Leaf{Name: "kubernetes-super-admin", Groups: []string{user.SystemPrivilegedGroup}, Client: true}
	if s.admin, err = ca.Ensure(credentials(current[secret.KubeconfigDataName], admin), leaf, s.Now); err != nil {
		return nil, err
	}
	// An API server of the first release knows no user CA, so what people have stays until it is replaced. That is so
	// only under a cluster CA that a revocation replaces too, or that a user brought.
	people := credentials(current[names.UserKubeconfig], admin)
	firstRelease := people.Cert == nil && pki.HasUnmarked(ca.Cert) && s.initialized() && !s.stopped() && !s.current(names.APIServer)
	if s.userCA.Authority != nil && !firstRelease {
		if people, err = s.userCA.Ensure(people, adminLeaf, s.Now); err != nil {
			return nil, err
		}
	}
	data, server := ssa.Data{}, "https://"+s.cp.Spec.ControlPlaneEndpoint.String()
	put := func(key, server string, pair pki.Pair) {
		if err == nil {
			data[key], err = encodeKubeconfig(s.tenant.Cluster, admin,
				api.Cluster{Server: server, CertificateAuthorityData: ca.Cert}, api.AuthInfo{ClientCertificateData: pair.Cert, ClientKeyData: pair.Key})
		}
	}
	put(secret.KubeconfigDataName, server, s.admin)
	if people.Cert == nil {
		if external := current[externalKubeconfig]; external != nil {
			data[externalKubeconfig] = external
		}
		return data, err
	}
	put(names.UserKubeconfig, server, people)
	if endpoints := s.cp.Status.Endpoints; len(endpoints) > 0 {
		put(externalKubeconfig, endpoints[0].URL, people)
	}
	return data, err
}

// syncerNotes returns the annotations that tell the syncer of the control plane. One with no value is removed.
func (r *controlPlaneReconciler) syncerNotes(ctx context.Context, s *scope) (map[string]string, error) {
	status, live := s.cp.Status, &corev1.Secret{}
	if err := r.Client.Get(ctx, s.secretKey(secret.Kubeconfig), live); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	notes := map[string]string{
		keys.InternalAddress: strings.Join(s.internal.Spec.ClusterIPs, ","),
		keys.Scheduler:       strconv.FormatBool(s.cp.Spec.Scheduler != nil),
		keys.ResumedAt:       reconciler.Latest(status.ResumedAt, s.cp.CreationTimestamp).UTC().Format(time.RFC3339),
		keys.Restore:         status.Restore.AppliedID + status.Etcd.RecoveredID,
		keys.Suspended:       "",
		keys.TokenKey:        live.Annotations[keys.TokenKey],
	}
	// Until then a new token might come from an API server that still signs with the old key.
	if s.current(names.APIServer) || !s.initialized() {
		notes[keys.TokenKey] = mapping.Digest(string(pki.FirstBlocks(s.roots.tokens.Cert, 1)))
	}
	if s.asleep() {
		notes[keys.Suspended] = keys.SuspendedAsleep
	} else if s.stopped() {
		notes[keys.Suspended] = keys.SuspendedRestoring
	}
	return notes, nil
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
