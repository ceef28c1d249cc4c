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
	g, entered := NewWithT(t), make(chan door, 1)
	h := &hall{life: t.Context(), ip: netip.MustParseAddr("127.0.0.9"), enter: func(_ context.Context, d door, _ netip.Addr) (*link.Flow, error) {
		entered <- d
		return nil, link.ErrNotAllowed
	}}
	web, many := client.ObjectKey{Name: "web"}, client.ObjectKey{Name: "many"}
	defer func() {
		g.Expect(h.keep(web, nil)).To(BeEmpty())
		g.Expect(h.keep(many, nil)).To(BeEmpty())
		g.Expect(h.counts).To(BeEmpty())
	}()
	var greedy []door
	for port := range uint16(maxDoors + 1) {
		greedy = append(greedy, door{"a", "udp", "greedy", port})
	}
	ports, err := h.keep(many, greedy)
	g.Expect(err).To(MatchError(ContainSubstring("which is the most")))
	g.Expect([]bool{ports[greedy[maxDoors-1]] > 0, ports[greedy[maxDoors]] > 0}).To(Equal([]bool{true, false}))

	kept, closed := door{"b", "tcp", "red", 80}, door{"c", "tcp", "red", 80}
	ports, err = h.keep(web, []door{kept, closed})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(h.keep(web, []door{kept})).To(Equal(map[door]int32{kept: ports[kept]}))
	g.Expect(net.Dial("tcp", fmt.Sprint(h.ip, ":", ports[closed]))).Error().To(HaveOccurred())
	at := func(d door) link.Target {
		return link.Target{Network: "tcp", Address: netip.AddrPortFrom(h.ip, uint16(ports[d]))}
	}
	g.Expect([]bool{h.misleads(web, at(kept)), h.misleads(many, at(kept)), h.misleads(web, at(closed))}).To(Equal([]bool{false, true, true}))
	// The refusal may reset the connection before the dial returns.
	if conn, err := net.Dial("tcp", fmt.Sprint(h.ip, ":", ports[kept])); err == nil {
		defer func() { _ = conn.Close() }()
	}
	g.Eventually(entered, "1m").Should(Receive(Equal(kept)))
}
