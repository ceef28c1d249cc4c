package configure

import (
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"os"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/certs"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

// FrontProxyClient is the name under which the API server calls aggregated servers.
const FrontProxyClient = "front-proxy-client"

var masters = []string{"system:masters"}

// ExecKubeconfig is the super admin's kubeconfig for the sandbox's own network.
func ExecKubeconfig(dir state.Dir) string { return dir.Join("exec.kubeconfig") }

func (c Cluster) writeCredentials(hostEndpoint string) error {
	ca, err := c.writeAuthority("ca", c.certificates())
	if err != nil {
		return err
	}
	if _, err := c.writeAuthority("front-proxy-ca", map[string]certs.Subject{FrontProxyClient: {Name: FrontProxyClient}}); err != nil {
		return err
	}
	inside := c.layout().APIServer.String()
	admin := certs.Subject{Name: "sandbox-admin", Groups: masters}
	err = c.writeSigningKey()
	if c.Target != "" {
		err = errors.Join(err, c.writeKubeconfig(c.Dir.TargetKubeconfig(c.Target), inside, ca, admin))
	} else {
		err = errors.Join(err, c.writeCellCredentials(ca),
			c.writeKubeconfig(c.Dir.HostKubeconfig(), hostEndpoint, ca, admin), c.writeKubeconfig(ExecKubeconfig(c.Dir), inside, ca, admin))
	}
	for name, subject := range c.clients() {
		err = errors.Join(err, c.writeKubeconfig(c.Config(name+".kubeconfig"), inside, ca, subject))
	}
	return err
}

func (c Cluster) certificates() map[string]certs.Subject {
	subjects := map[string]certs.Subject{
		"kubelet-client": {Name: "kube-apiserver-kubelet-client", Groups: masters},
		"kube-apiserver": {Name: "kube-apiserver", Hosts: []string{
			"127.0.0.1", "localhost", c.layout().APIServer.Addr().String(), c.layout().Services.Addr().Next().String(),
			"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + c.Domain,
		}},
	}
	for _, node := range c.layout().Nodes {
		subjects[node.Name] = certs.Subject{Name: node.Name, Hosts: []string{node.Name, node.IP.String()}}
	}
	return subjects
}

// clients names each component as Kubernetes' built-in roles expect.
func (c Cluster) clients() map[string]certs.Subject {
	subjects := map[string]certs.Subject{
		"hub":                     {Name: "sandbox-hub", Groups: masters},
		"enforcer":                {Name: "sandbox-enforcer", Groups: masters},
		"kube-controller-manager": {Name: "system:kube-controller-manager"},
		"kube-scheduler":          {Name: "system:kube-scheduler"},
		"kube-proxy":              {Name: "system:kube-proxy"},
	}
	for _, node := range c.layout().Nodes {
		subjects[node.Name] = certs.Subject{Name: "system:node:" + node.Name, Groups: []string{"system:nodes"}}
	}
	return subjects
}

func (c Cluster) writeAuthority(name string, issued map[string]certs.Subject) (*certs.Authority, error) {
	ca, err := certs.NewAuthority("sandbox-" + name)
	if err != nil {
		return nil, err
	}
	for name, subject := range issued {
		pair, err := ca.Issue(subject)
		if err != nil {
			return nil, err
		}
		if err := c.writePair(name, pair); err != nil {
			return nil, err
		}
	}
	return ca, c.writePair(name, ca.Pair)
}

func (c Cluster) writePair(name string, pair certs.Pair) error {
	return errors.Join(
		os.WriteFile(c.Config(name+".crt"), pair.Cert, 0o644),
		os.WriteFile(c.Config(name+".key"), pair.Key, 0o600),
	)
}

// writeSigningKey uses RSA, the one algorithm that every OIDC verifier accepts.
func (c Cluster) writeSigningKey() error {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	encoded, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return err
	}
	return os.WriteFile(c.Config("service-account.key"), encoded, 0o600)
}

func (c Cluster) writeKubeconfig(path, endpoint string, ca *certs.Authority, subject certs.Subject) error {
	pair, err := ca.Issue(subject)
	if err != nil {
		return err
	}
	name := c.layout().Own("sandbox-" + c.Dir.Name())
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + endpoint, CertificateAuthorityData: ca.Cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: pair.Cert, ClientKeyData: pair.Key}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}
