package netpol

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// Waker allows traffic to one tenant's port of the waker in the provider's namespace. It allows nothing for port 0.
func Waker(provider string, port int32) Grant {
	if port == 0 {
		return Grant{}
	}
	return Grant{Pods: PodsIn(provider, names.WakerLabels()), Ports: Ports(corev1.ProtocolTCP, port)}
}
