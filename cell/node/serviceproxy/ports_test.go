package serviceproxy

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

func TestDoorsKeepTheirPortsAndNoTenantHasThemAll(t *testing.T) {
	g, entered := NewWithT(t), make(chan backend, 1)
	a := &portAllocator{ctx: t.Context(), ip: netip.MustParseAddr("127.0.0.9"), openFlow: func(_ context.Context, b backend, _ netip.Addr) (*link.Flow, error) {
		entered <- b
		return nil, link.ErrNotAllowed
	}}
	web, many := client.ObjectKey{Name: "web"}, client.ObjectKey{Name: "many"}
	defer func() {
		g.Expect(a.sync(web, nil)).To(BeEmpty())
		g.Expect(a.sync(many, nil)).To(BeEmpty())
		g.Expect(a.counts).To(BeEmpty())
	}()
	var greedy []backend
	for port := range uint16(maxPortsPerTenant + 1) {
		greedy = append(greedy, backend{"a", "udp", "greedy", port})
	}
	ports, err := a.sync(many, greedy)
	g.Expect(err).To(MatchError(ContainSubstring("which is the most")))
	g.Expect([]bool{ports[greedy[maxPortsPerTenant-1]] > 0, ports[greedy[maxPortsPerTenant]] > 0}).To(Equal([]bool{true, false}))

	kept, closed := backend{"b", "tcp", "red", 80}, backend{"c", "tcp", "red", 80}
	ports, err = a.sync(web, []backend{kept, closed})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(a.sync(web, []backend{kept})).To(Equal(map[backend]int32{kept: ports[kept]}))
	g.Expect(net.Dial("tcp", fmt.Sprint(a.ip, ":", ports[closed]))).Error().To(HaveOccurred())
	at := func(b backend) link.Destination {
		return link.Destination{Network: "tcp", Address: netip.AddrPortFrom(a.ip, uint16(ports[b]))}
	}
	g.Expect([]bool{a.isForeignPort(web, at(kept)), a.isForeignPort(many, at(kept)), a.isForeignPort(web, at(closed))}).To(Equal([]bool{false, true, true}))
	// The refusal may reset the connection before the dial returns.
	if conn, err := net.Dial("tcp", fmt.Sprint(a.ip, ":", ports[kept])); err == nil {
		defer func() { _ = conn.Close() }()
	}
	g.Eventually(entered, "1m").Should(Receive(Equal(kept)))
}
