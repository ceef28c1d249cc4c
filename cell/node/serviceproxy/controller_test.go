package serviceproxy

import (
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/gateway"
)

func TestTheGatewayIsKeptFromTheNodesOwnPorts(t *testing.T) {
	g := NewWithT(t)
	// It is never started, and so dials nothing.
	mgr, err := ctrl.NewManager(&rest.Config{Host: "127.0.0.1:1"},
		ctrl.Options{Metrics: server.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)}})
	g.Expect(err).NotTo(HaveOccurred())
	r := &Reconciler{Gateway: &gateway.Gateway{}, IP: netip.MustParseAddr("127.0.0.9")}
	g.Expect(r.SetupWithManager(t.Context(), mgr)).To(Succeed())
	g.Expect(r.Gateway.IsForeignPort).NotTo(BeNil())
	for address, want := range map[string]bool{"127.0.0.9:8444": true, "127.0.0.9:20001": true, "127.0.0.8:20001": false} {
		g.Expect(r.Gateway.IsForeignPort(client.ObjectKey{Name: "web"}, link.Destination{Network: "tcp", Address: netip.MustParseAddrPort(address)})).To(Equal(want), address)
	}
}
