package controllers

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/owned"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// bundle describes the one Secret that a component mounts. It holds all that the component needs and no other key.
type bundle struct {
	// copies are files that come from elsewhere.
	copies owned.Data
	leaves []issued
}

// issued is a certificate that lives in a bundle.
type issued struct {
	file string
	by   *pki.Authority
	leaf pki.Leaf
}

func (b bundle) renew(current owned.Data, now time.Time) (owned.Data, error) {
	next := maps.Clone(b.copies)
	for _, l := range b.leaves {
		cert, key := workload.CertFile(l.file), workload.KeyFile(l.file)
		pair, err := l.by.Ensure(pki.Pair{Cert: current[cert], Key: current[key]}, l.leaf, now)
		if err != nil {
			return nil, err
		}
		next[cert], next[key] = pair.Cert, pair.Key
	}
	return next, nil
}

// bundles returns every component's bundle, by name.
func (s *scope) bundles(roots roots, kubelet pki.Pair) (map[string]bundle, error) {
	mounted := func(file string) string { return workload.CertificatesDir + "/" + file }
	kubeconfig, err := encodeKubeconfig(s.tenant.Cluster, "component",
		api.Cluster{Server: "https://" + s.tenant.Host(names.APIServerInternal), CertificateAuthority: mounted(workload.CAFile)},
		api.AuthInfo{ClientCertificate: mounted(workload.CertFile(workload.Own)), ClientKey: mounted(workload.KeyFile(workload.Own))})
	if err != nil {
		return nil, err
	}
	// The controller manager and the scheduler serve only probes and metrics.
	identity := func(name string) []issued {
		return []issued{{workload.Own, roots.cluster, pki.Leaf{Name: name, Client: true, Hosts: []string{"localhost", "127.0.0.1"}}}}
	}
	return map[string]bundle{
		names.Etcd: {
			copies: owned.Data{workload.EtcdCAFile: roots.etcd.Cert},
			leaves: []issued{{workload.Own, roots.etcd, pki.Leaf{Name: "etcd", Client: true, Hosts: s.tenant.EtcdHosts()}}},
		},
		names.APIServer: {
			copies: owned.Data{
				workload.CAFile:              roots.cluster.Cert,
				workload.EtcdCAFile:          roots.etcd.Cert,
				workload.ProxyCAFile:         roots.proxy.Cert,
				workload.KubeletCAFile:       slices.Concat(roots.serving, roots.cluster.Cert),
				workload.TokenKeyFile:        roots.tokens.Key,
				workload.TokenPublicKeysFile: roots.tokens.Cert,

				workload.CertFile(workload.KubeletClient): kubelet.Cert,
				workload.KeyFile(workload.KubeletClient):  kubelet.Key,
			},
			leaves: []issued{
				{workload.Own, roots.cluster, pki.Leaf{Name: "kube-apiserver", Hosts: s.apiServerHosts()}},
				{workload.EtcdClient, roots.etcd, pki.Leaf{Name: "kube-apiserver-etcd-client", Client: true}},
				{workload.ProxyClient, roots.proxy, pki.Leaf{Name: workload.ProxyClientName, Client: true}},
			},
		},
		names.ControllerManager: {
			copies: owned.Data{
				workload.CAFile:         roots.cluster.Cert,
				workload.KubeconfigFile: kubeconfig,
				workload.TokenKeyFile:   roots.tokens.Key,

				workload.CertFile(workload.Signer): roots.cluster.SigningCert(),
				workload.KeyFile(workload.Signer):  roots.cluster.Key,
			},
			leaves: identity(user.KubeControllerManager),
		},
		names.Scheduler: {
			copies: owned.Data{workload.CAFile: roots.cluster.Cert, workload.KubeconfigFile: kubeconfig},
			leaves: identity(user.KubeScheduler),
		},
	}, nil
}
