package networkpolicy

import (
	"encoding/json"
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
)

func TestTheWakerMayDialOnlyWhatAGrantNames(t *testing.T) {
	NewWithT(t).Expect(json.Marshal(destinations([]netpol.Grant{
		// An issuer with a DNS name opens nothing, and no address stands for a selector.
		{Ports: netpol.Ports(corev1.ProtocolTCP, 443)},
		{Pods: netpol.PlatformPods()},
		{Addresses: netpol.Parse("192.0.2.1"), Ports: netpol.Ports(corev1.ProtocolTCP, 5556)},
		{Pods: netpol.PlatformPods(), Service: netip.MustParseAddr("192.0.2.2")},
	}))).To(MatchJSON(`[{"ranges": ["192.0.2.1/32"], "ports": [5556]}, {"ranges": ["192.0.2.2/32"]}]`))
}
