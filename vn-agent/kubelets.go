package vnagent

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

const (
	// tokenSeconds is the shortest TTL that an API server grants.
	tokenSeconds = 600
	// dialTimeout keeps a node to which there is no route from using up a whole scrapeTimeout.
	dialTimeout = 3 * time.Second
	// The keys of the ConfigMap names.KubeletTrust.
	trustCA, trustAny = "ca.crt", "insecureSkipVerify"
)

// addressTypes are in the order in which a kubelet's address is chosen.
var addressTypes = []corev1.NodeAddressType{
	corev1.NodeInternalIP, corev1.NodeInternalDNS, corev1.NodeHostName, corev1.NodeExternalIP, corev1.NodeExternalDNS,
}

// kubelets reads the statistics of one cluster's nodes. It dials them itself, as the API server's proxy needs `get` on
// nodes/proxy, which a kubelet also takes as the right to exec in any container.
type kubelets struct {
	api corev1client.CoreV1Interface
	// namespace is the provider's in that cluster, and clusterCA is the CA of its API server.
	namespace string
	clusterCA []byte

	mu    sync.Mutex
	token string
}

// get returns a kubelet's answer to a path.
func (k *kubelets) get(ctx context.Context, name, path string) (io.ReadCloser, error) {
	node, err := k.api.Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	address, err := kubeletAddress(node)
	if err != nil {
		return nil, err
	}
	trust, err := k.trust(ctx, node)
	if err != nil {
		return nil, err
	}
	token, err := k.statsToken(ctx)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	// A bare transport follows no redirect.
	transport := &http.Transport{TLSClientConfig: trust, DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the kubelet answered with status %d", response.StatusCode), response.Body.Close())
	}
	return response.Body, nil
}

func kubeletAddress(node *corev1.Node) (string, error) {
	port := strconv.Itoa(int(cmp.Or(node.Status.DaemonEndpoints.KubeletEndpoint.Port, 10250)))
	for _, kind := range addressTypes {
		for _, address := range node.Status.Addresses {
			if address.Type == kind {
				return net.JoinHostPort(address.Address, port), nil
			}
		}
	}
	return "", errors.New("the node has no address")
}

// statsToken returns a token that can read only statistics. With the vn-agent's own token, whoever controls one node
// could enter tenants' pods on every node.
func (k *kubelets) statsToken(ctx context.Context) (string, error) {
	k.mu.Lock()
	token := k.token
	k.mu.Unlock()
	if token != "" && !targetcluster.RenewalDue(token, time.Now()) {
		return token, nil
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenSeconds))}}
	granted, err := k.api.ServiceAccounts(k.namespace).CreateToken(ctx, names.KubeletStats, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("asking for a token of the ServiceAccount %s/%s: %w", k.namespace, names.KubeletStats, err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.token = granted.Status.Token
	return k.token, nil
}

// trust returns how a node's kubelet is verified. Any of the node's names will do, as a kubelet that signs its own
// certificate puts only its host name there.
func (k *kubelets) trust(ctx context.Context, node *corev1.Node) (*tls.Config, error) {
	settings, err := k.api.ConfigMaps(k.namespace).Get(ctx, names.KubeletTrust, metav1.GetOptions{})
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	// VerifyConnection takes the place of the standard check, which knows only the name that was dialled.
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: true}
	own := node.Annotations[keys.KubeletCA]
	if own == "" && settings.Data[trustAny] == "true" {
		return config, nil
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(cmp.Or(own, string(k.clusterCA)+"\n"+settings.Data[trustCA])))
	hosts := []string{node.Name}
	for _, address := range node.Status.Addresses {
		hosts = append(hosts, address.Address)
	}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := verifyKubelet(state.PeerCertificates, roots, hosts); err != nil {
			return fmt.Errorf("the kubelet's certificate is not trusted (the ConfigMap %s/%s can add a CA in %s): %w", k.namespace, names.KubeletTrust, trustCA, err)
		}
		return nil
	}
	return config, nil
}

func verifyKubelet(chain []*x509.Certificate, roots *x509.CertPool, hosts []string) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates}); err != nil {
		return err
	}
	if !slices.ContainsFunc(hosts, func(host string) bool { return chain[0].VerifyHostname(host) == nil }) {
		return fmt.Errorf("it is for none of %q", hosts)
	}
	return nil
}
