package certificates

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"
	certutil "k8s.io/client-go/util/cert"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/kubeconfig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// bundle describes the one Secret that a component mounts. It holds all that the component needs and no other key.
type bundle struct {
	// copies are files that come from elsewhere.
	copies ssa.Data
	// held names copies that keep the content which they have.
	held   []string
	leaves []issued
}

// issued is a certificate that lives in a bundle.
type issued struct {
	file string
	by   *pki.Authority
	leaf pki.Leaf
	// chain is presented after the certificate.
	chain []byte
	// pinned says that the vn-agent knows the certificate by its key.
	pinned bool
}

// renew returns what the Secret is to hold. During a rotation it keeps the pinned certificates that it replaces.
func (b bundle) renew(current ssa.Data, now time.Time, rotating bool) (ssa.Data, error) {
	next := ssa.Data{}
	maps.Copy(next, b.copies)
	for _, file := range b.held {
		if content, ok := current[file]; ok {
			next[file] = content
		}
	}
	for _, l := range b.leaves {
		cert, key, former := workload.CertFile(l.file), workload.KeyFile(l.file), workload.FormerCertFile(l.file)
		pair, err := l.by.Ensure(pki.Pair{Cert: current[cert], Key: current[key]}, l.leaf, now)
		if err != nil {
			return nil, err
		}
		next[cert], next[key] = slices.Concat(pki.FirstBlocks(pair.Cert, 1), l.chain), pair.Key
		kept := current[former]
		if !slices.Equal(pair.Key, current[key]) {
			kept = current[cert]
		}
		if l.pinned && rotating && kept != nil {
			next[former] = kept
		}
	}
	return next, nil
}

// expiries returns when each of the certificates that renew has issued ends.
func (b bundle) expiries(data ssa.Data) (ends []time.Time) {
	for _, l := range b.leaves {
		if chain, err := certutil.ParseCertsPEM(data[workload.CertFile(l.file)]); err == nil {
			ends = append(ends, chain[0].NotAfter)
		}
	}
	return ends
}

// bundles returns every component's bundle, by name.
func bundles(s *scope.Scope, kubelet pki.Pair) (map[string]bundle, error) {
	roots := s.Roots
	config, err := kubeconfig.Mounted("https://"+s.Tenant.Host(names.APIServerInternal), s.Tenant.Cluster, workload.Own)
	if err != nil {
		return nil, err
	}
	etcdCA, etcdClient := roots.EtcdCA.Cert, issued{file: workload.EtcdClient, by: roots.EtcdCA, leaf: pki.Leaf{Name: "kube-apiserver-etcd-client", Client: true}}
	if s.ExternalEtcd != nil {
		etcdCA, etcdClient.by, etcdClient.leaf.Name = s.ExternalEtcd.ServerCA, s.ExternalEtcd.ClientCA, s.ExternalEtcd.User(s.ExternalEtcdID(roots.StorageKeys))
	}
	// The controller manager and the scheduler serve only probes and metrics.
	identity := func(name string) []issued {
		return []issued{{file: workload.Own, by: roots.ClusterCA, leaf: pki.Leaf{Name: name, Client: true, Hosts: []string{"localhost", "127.0.0.1"}}}}
	}
	var held []string
	if !s.UserCA.Accepted {
		held = []string{workload.CertFile(workload.UserSigner), workload.KeyFile(workload.UserSigner)}
	}
	all := map[string]bundle{
		names.Waker: wakerBundle(s),
		names.Etcd: {
			copies: ssa.Data{workload.EtcdCAFile: roots.EtcdCA.Cert},
			leaves: []issued{{file: workload.Own, by: roots.EtcdCA, leaf: pki.Leaf{Name: "etcd", Client: true, Hosts: s.Tenant.EtcdHosts()}}},
		},
		names.APIServer: {
			copies: ssa.Data{
				workload.CAFile:              roots.ClusterCA.Cert,
				workload.ClientCAFile:        s.ClientAuthorities(),
				workload.EtcdCAFile:          etcdCA,
				workload.ProxyCAFile:         roots.ProxyCA.Cert,
				workload.KubeletCAFile:       slices.Concat(roots.ServingCA, roots.ClusterCA.Cert),
				workload.TokenKeyFile:        roots.TokenKey.Key,
				workload.TokenPublicKeysFile: roots.TokenKey.Cert,

				workload.CertFile(workload.KubeletClient): kubelet.Cert,
				workload.KeyFile(workload.KubeletClient):  kubelet.Key,
			},
			leaves: []issued{
				{file: workload.Own, by: roots.ClusterCA, chain: roots.Bridge, leaf: pki.Leaf{Name: "kube-apiserver", Hosts: apiServerHosts(s)}},
				{file: workload.ProxyClient, by: roots.ProxyCA, pinned: true, leaf: pki.Leaf{Name: workload.ProxyClientName, Client: true}},
				etcdClient,
			},
		},
		names.ControllerManager: {
			copies: ssa.Data{
				workload.CAFile:         roots.ClusterCA.Cert,
				workload.KubeconfigFile: config,
				workload.TokenKeyFile:   roots.TokenKey.Key,

				workload.CertFile(workload.Signer): roots.ClusterCA.SigningCert(),
				workload.KeyFile(workload.Signer):  roots.ClusterCA.Key,

				workload.CertFile(workload.UserSigner): s.UserCA.SigningCert(),
				workload.KeyFile(workload.UserSigner):  s.UserCA.Key,
			},
			held:   held,
			leaves: identity(user.KubeControllerManager),
		},
		names.Scheduler: {
			copies: ssa.Data{workload.CAFile: roots.ClusterCA.Cert, workload.KubeconfigFile: config},
			leaves: identity(user.KubeScheduler),
		},
	}
	maps.Copy(all[names.APIServer].copies, s.Configurations)
	maps.Copy(all[names.APIServer].copies, s.Authorization)
	// The waker checks credentials with the API server's files.
	for _, file := range []string{workload.ClientCAFile, workload.TokenPublicKeysFile, workload.AuthenticationFile} {
		if content, ok := all[names.APIServer].copies[file]; ok {
			all[names.Waker].copies[file] = content
		}
	}
	audiences := workload.Audiences(s.ControlPlane.Status.ServiceAccountIssuers, s.ControlPlane.Spec.APIServer.ExtraArgs)
	all[names.Waker].copies[workload.AudiencesFile] = []byte(strings.Join(audiences, "\n"))
	if s.ControlPlane.Spec.OIDC != nil {
		all[names.Waker].copies[workload.DestinationsFile], err = json.Marshal(s.IssuerDestinations)
	}
	return all, err
}

// wakerBundle is mounted by no pod, but sent to the waker. It serves under every name of the API server's.
func wakerBundle(s *scope.Scope) bundle {
	hosts := append(apiServerHosts(s), s.Tenant.Host(names.Activity))
	return bundle{
		copies: map[string][]byte{workload.CAFile: s.Roots.ClusterCA.Cert},
		leaves: []issued{{file: workload.Own, by: s.Roots.ClusterCA, chain: s.Roots.Bridge, leaf: pki.Leaf{Name: "waker", Hosts: hosts}}},
	}
}

// ForRestoreCheck returns a new CA and one certificate of it, for both the manager and the pod that checks an archive.
func ForRestoreCheck(now time.Time) (ssa.Data, error) {
	root, err := pki.NewAuthority("restore", now)
	if err != nil {
		return nil, err
	}
	ca, err := pki.LoadAuthority(root, now)
	if err != nil {
		return nil, err
	}
	leaf := issued{file: workload.Own, by: ca, leaf: pki.Leaf{Name: "restore-check", Client: true, Hosts: []string{"localhost"}}}
	return bundle{copies: ssa.Data{workload.CAFile: root.Cert}, leaves: []issued{leaf}}.renew(nil, now, false)
}
