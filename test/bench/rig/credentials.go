package rig

import (
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	capicerts "sigs.k8s.io/cluster-api/util/certs"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/certs"
)

// serverName is in every server's certificate, whatever its address.
const serverName = "localhost"

// connection returns one to the API server at an address, as a user in some groups.
func (r *Rig) connection(address, user string, groups ...string) (*rest.Config, error) {
	pair, err := r.authority.Issue(certs.Subject{Name: user, Groups: groups})
	return &rest.Config{Host: "https://" + address, QPS: -1, TLSClientConfig: rest.TLSClientConfig{
		ServerName: serverName, CAData: r.authority.Cert, CertData: pair.Cert, KeyData: pair.Key,
	}}, err
}

func kubeconfig(config *rest.Config) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"c": {Server: config.Host, TLSServerName: config.ServerName, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"u": {ClientCertificateData: config.CertData, ClientKeyData: config.KeyData}},
		Contexts:       map[string]*clientcmdapi.Context{"x": {Cluster: "c", AuthInfo: "u"}},
		CurrentContext: "x",
	})
}

// writeCredentials fills a directory with every file that a component's Secret may hold. One authority vouches for all.
func (r *Rig) writeCredentials(dir string, user *rest.Config, hosts ...string) error {
	serving, err := r.authority.Issue(certs.Subject{Name: "server", Hosts: append(hosts, serverName)})
	if err != nil {
		return err
	}
	// Cluster API's token keys are of this kind, and it decides what a token costs.
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	public, keyErr := capicerts.EncodePublicKeyPEM(&key.PublicKey)
	config, configErr := kubeconfig(user)
	files := map[string][]byte{
		workload.TokenKeyFile: capicerts.EncodePrivateKeyPEM(key), workload.TokenPublicKeysFile: public, workload.KubeconfigFile: config,
		workload.AuditPolicyFile: []byte(auditPolicy), "hmac.key": []byte("bench"),
	}
	for _, name := range []string{workload.CAFile, workload.ClientCAFile, workload.EtcdCAFile, workload.ProxyCAFile, workload.KubeletCAFile} {
		files[name] = r.authority.Cert
	}
	own := certs.Pair{Cert: user.CertData, Key: user.KeyData}
	for name, pair := range map[string]certs.Pair{
		workload.Own: serving, workload.Signer: r.authority.Pair, workload.UserSigner: r.authority.Pair,
		workload.EtcdClient: own, workload.ProxyClient: own, workload.KubeletClient: own,
	} {
		files[workload.CertFile(name)], files[workload.KeyFile(name)] = pair.Cert, pair.Key
	}
	err = errors.Join(keyErr, configErr, os.MkdirAll(dir, 0o700))
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return err
}
