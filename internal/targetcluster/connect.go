// Package targetcluster holds what the manager, the syncer, the vn-agent and the CLI must agree on about targets: how
// to connect to one, with which permissions, and where it is recorded that a tenant has pods there.
package targetcluster

import (
	"bytes"
	"context"
	"errors"
	"net"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// Shard is the shard label of every object in a target. No real shard has this name, so a tenant can move between
	// shards while a target is unreachable, and a target can run a provider of its own.
	Shard = "remote"
	// SecretKey is where a Target's Secret has the kubeconfig.
	SecretKey = "value"
	// RequestTimeout limits each request except watches.
	RequestTimeout = 20 * time.Second
)

// Config parses a kubeconfig. It uses only embedded credentials: a file name or a command would refer to the reader's
// own machine, and could leak the reader's credentials.
func Config(kubeconfig []byte) (*rest.Config, error) {
	file, err := clientcmd.Load(kubeconfig)
	if err != nil {
		// The parser's message may quote a key.
		return nil, errors.New("it does not hold a kubeconfig")
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil || file.Clusters[current.Cluster] == nil || file.AuthInfos[current.AuthInfo] == nil {
		return nil, errors.New("the kubeconfig's current-context must name a cluster and a user")
	}
	cluster, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	if len(cluster.CertificateAuthorityData) == 0 || user.Token == "" && len(user.ClientKeyData) == 0 {
		return nil, errors.New("the kubeconfig must embed a CA, and a client certificate or a token")
	}
	return &rest.Config{
		Host: cluster.Server, BearerToken: user.Token,
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: cluster.TLSServerName,
			CAData:     cluster.CertificateAuthorityData, CertData: user.ClientCertificateData, KeyData: user.ClientKeyData,
		},
	}, nil
}

// Kubeconfig is the reverse of Config, for a token.
func Kubeconfig(server *rest.Config, token string) ([]byte, error) {
	const name = "target"
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server.Host, TLSServerName: server.ServerName, CertificateAuthorityData: server.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}

// Connection holds the clients for one target. It has no cache.
type Connection struct {
	client.Client
	API *kubernetes.Clientset
	// Config has no timeout, so that it serves for watches and streams too.
	Config *rest.Config

	kubeconfig []byte
}

// Connect returns the clients for a kubeconfig, without dialling. The wrap function may be nil.
func Connect(kubeconfig []byte, wrap transport.WrapperFunc) (*Connection, error) {
	config, err := Config(kubeconfig)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(config.Host, "https://") {
		return nil, errors.New("the kubeconfig's server must begin with https://")
	}
	// With its own dialer, it shares no TCP connection with an earlier Connection, which may hang.
	config.Dial = (&net.Dialer{Timeout: RequestTimeout, KeepAlive: RequestTimeout}).DialContext
	config.QPS, config.UserAgent, config.WrapTransport, config.WarningHandler = -1, "nested", wrap, rest.NoWarnings{}
	c, bounded := &Connection{Config: config, kubeconfig: kubeconfig}, rest.CopyConfig(config)
	bounded.Timeout = RequestTimeout
	httpClient, err := rest.HTTPClientFor(bounded)
	if err != nil {
		return nil, err
	}
	if c.API, err = kubernetes.NewForConfigAndClient(bounded, httpClient); err != nil {
		return nil, err
	}
	c.Client, err = client.New(bounded, client.Options{HTTPClient: httpClient})
	return c, err
}

// Uses reports whether the connection, which may be nil, was made from that kubeconfig.
func (c *Connection) Uses(kubeconfig []byte) bool {
	return c != nil && bytes.Equal(c.kubeconfig, kubeconfig)
}

// Identity returns the UID of the target's kube-system namespace. It succeeds only if the credentials work and etcd
// answers.
func (c *Connection) Identity(ctx context.Context) (types.UID, error) {
	var system corev1.Namespace
	err := c.API.CoreV1().RESTClient().Get().Resource("namespaces").Name(metav1.NamespaceSystem).MaxRetries(0).Do(ctx).Into(&system)
	return system.UID, err
}
