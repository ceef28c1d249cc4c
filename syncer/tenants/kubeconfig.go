package tenants

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// connection reads a Cluster's kubeconfig Secret. It takes only what is written in it: a file name or a command there
// would be one of the syncer's, and would hand over the syncer's own credentials.
func connection(s *corev1.Secret) (config *rest.Config, addresses []string, err error) {
	file, err := clientcmd.Load(s.Data[secret.KubeconfigDataName])
	if err != nil {
		// The parser's message may quote a key.
		return nil, nil, errors.New("it does not hold a kubeconfig")
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil || file.Clusters[current.Cluster] == nil || file.AuthInfos[current.AuthInfo] == nil {
		return nil, nil, errors.New("the kubeconfig's current-context must name a cluster and a user")
	}
	cluster, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	if len(cluster.CertificateAuthorityData) == 0 || user.Token == "" && len(user.ClientKeyData) == 0 {
		return nil, nil, errors.New("the kubeconfig must embed a CA, and a client certificate or a token")
	}
	addresses = strings.Split(s.Annotations[keys.InternalAddress], ",")
	for _, address := range addresses {
		if _, err := netip.ParseAddr(address); err != nil {
			return nil, nil, fmt.Errorf("the annotation %s must list the cluster IPs of a Service that leads to the API server", keys.InternalAddress)
		}
	}
	return &rest.Config{
		Host:        "https://" + net.JoinHostPort(addresses[0], "443"),
		UserAgent:   "nested-syncer",
		BearerToken: user.Token,
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: cluster.TLSServerName,
			CAData:     cluster.CertificateAuthorityData, CertData: user.ClientCertificateData, KeyData: user.ClientKeyData,
		},
	}, addresses, nil
}
