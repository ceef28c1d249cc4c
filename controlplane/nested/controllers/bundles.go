package controllers

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"
	certutil "k8s.io/client-go/util/cert"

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
func (s *scope) bundles(kubelet pki.Pair) (map[string]bundle, error) {
	roots := s.roots
	kubeconfig, err := mountedKubeconfig("https://"+s.tenant.Host(names.APIServerInternal), s.tenant.Cluster, workload.Own)
	if err != nil {
		return nil, err
	}
	etcdCA, etcdClient := roots.etcd.Cert, issued{file: workload.EtcdClient, by: roots.etcd, leaf: pki.Leaf{Name: "kube-apiserver-etcd-client", Client: true}}
	if s.shared != nil {
		etcdCA, etcdClient.by, etcdClient.leaf.Name = s.shared.ServerCA, s.shared.ClientCA, s.shared.User(s.sharedID(roots.storage))
	}
	// The controller manager and the scheduler serve only probes and metrics.
	identity := func(name string) []issued {
		return []issued{{file: workload.Own, by: roots.cluster, leaf: pki.Leaf{Name: name, Client: true, Hosts: []string{"localhost", "127.0.0.1"}}}}
	}
	var held []string
	if !s.userCA.accepted {
		held = []string{workload.CertFile(workload.UserSigner), workload.KeyFile(workload.UserSigner)}
	}
	all := map[string]bundle{
		names.Waker: s.wakerBundle(),
		names.Etcd: {
			copies: ssa.Data{workload.EtcdCAFile: roots.etcd.Cert},
			leaves: []issued{{file: workload.Own, by: roots.etcd, leaf: pki.Leaf{Name: "etcd", Client: true, Hosts: s.tenant.EtcdHosts()}}},
		},
		names.APIServer: {
			copies: ssa.Data{
				workload.CAFile:              roots.cluster.Cert,
				workload.ClientCAFile:        s.clientAuthorities(),
				workload.EtcdCAFile:          etcdCA,
				workload.ProxyCAFile:         roots.proxy.Cert,
				workload.KubeletCAFile:       slices.Concat(roots.serving, roots.cluster.Cert),
				workload.TokenKeyFile:        roots.tokens.Key,
				workload.TokenPublicKeysFile: roots.tokens.Cert,

				workload.CertFile(workload.KubeletClient): kubelet.Cert,
				workload.KeyFile(workload.KubeletClient):  kubelet.Key,
			},
			leaves: []issued{
				{file: workload.Own, by: roots.cluster, chain: roots.bridge, leaf: pki.Leaf{Name: "kube-apiserver", Hosts: s.apiServerHosts()}},
				{file: workload.ProxyClient, by: roots.proxy, pinned: true, leaf: pki.Leaf{Name: workload.ProxyClientName, Client: true}},
				etcdClient,
			},
		},
		names.ControllerManager: {
			copies: ssa.Data{
				workload.CAFile:         roots.cluster.Cert,
				workload.KubeconfigFile: kubeconfig,
				workload.TokenKeyFile:   roots.tokens.Key,

				workload.CertFile(workload.Signer): roots.cluster.SigningCert(),
				workload.KeyFile(workload.Signer):  roots.cluster.Key,

				workload.CertFile(workload.UserSigner): s.userCA.SigningCert(),
				workload.KeyFile(workload.UserSigner):  s.userCA.Key,
			},
			held:   held,
			leaves: identity(user.KubeControllerManager),
		},
		names.Scheduler: {
			copies: ssa.Data{workload.CAFile: roots.cluster.Cert, workload.KubeconfigFile: kubeconfig},
			leaves: identity(user.KubeScheduler),
		},
	}
	maps.Copy(all[names.APIServer].copies, s.configurations)
	maps.Copy(all[names.APIServer].copies, s.authorization)
	// The waker checks credentials with the API server's files.
	for _, file := range []string{workload.ClientCAFile, workload.TokenPublicKeysFile, workload.AuthenticationFile} {
		if content, ok := all[names.APIServer].copies[file]; ok {
			all[names.Waker].copies[file] = content
		}
	}
	audiences := workload.Audiences(s.cp.Status.ServiceAccountIssuers, s.cp.Spec.APIServer.ExtraArgs)
	all[names.Waker].copies[workload.AudiencesFile] = []byte(strings.Join(audiences, "\n"))
	return all, nil
}
