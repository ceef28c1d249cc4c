package tenants

import (
	"fmt"
	"net"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// apiServerConfig reads a Cluster's kubeconfig Secret, and notes in the settings where the API server is.
func apiServerConfig(s *corev1.Secret, settings *translate.Settings) (*rest.Config, error) {
	config, err := targetcluster.Config(s.Data[secret.KubeconfigDataName])
	if err != nil {
		return nil, err
	}
	addresses := strings.Split(s.Annotations[keys.InternalAddress], ",")
	for _, address := range addresses {
		if _, err := netip.ParseAddr(address); err != nil {
			return nil, fmt.Errorf("the annotation %s must list the cluster IPs of a Service that leads to the API server", keys.InternalAddress)
		}
	}
	settings.APIAddresses, settings.Endpoint = addresses, config.Host
	config.Host, config.UserAgent = "https://"+net.JoinHostPort(addresses[0], "443"), names.Syncer
	return config, nil
}
