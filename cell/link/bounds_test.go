package link

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync"
	"testing"

	"github.com/hashicorp/yamux"
	. "github.com/onsi/gomega"
)

func TestALinkEndsIfTheOtherSideNeverClosesItsStreams(t *testing.T) {
	for name, ask := range map[string]func(*Link){
		"requests": func(l *Link) {
			if response, err := (&http.Client{Transport: l.Transport}).Get(URL); err == nil {
				_ = response.Body.Close()
			}
		},
		"flows": func(l *Link) {
			_, _ = l.Tunnel(t.Context(), Destination{"tcp", netip.MustParseAddrPort("127.0.0.1:1")})
		},
	} {
		g := NewWithT(t)
		local, remote := net.Pipe()
		l, err := open(local, yamux.Server)
		g.Expect(err).NotTo(HaveOccurred())
		t.Cleanup(l.Close)
		other, err := open(remote, yamux.Client)
		g.Expect(err).NotTo(HaveOccurred())
		go func() {
			for stream, err := other.session.Accept(); err == nil; stream, err = other.session.Accept() {
				_, _ = http.ReadRequest(bufio.NewReader(stream))
				_, _ = io.WriteString(stream, "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
			}
		}()
		for range maxStreams {
			ask(l)
		}
		g.Expect(l.Done()).NotTo(BeClosed(), name)
		ask(l)
		ask(l)
		g.Expect(l.Done()).To(BeClosed(), name)
	}
}

func TestAnOutletCountsFlowsForASideThatDoesNot(t *testing.T) {
	g, dialling, release := NewWithT(t), make(chan struct{}), make(chan struct{})
	outlet := TunnelHandler(func(_ context.Context, to Destination) (net.Conn, error) {
		if to.Network == "udp" {
			dialling <- struct{}{}
			<-release
		}
		return nil, ErrNotAllowed
	})
	ask := func(network string) int {
		reply := httptest.NewRecorder()
		outlet.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, TunnelPath+"?address=127.0.0.1:1&network="+network, nil))
		return reply.Code
	}
	var held sync.WaitGroup
	for range MaxFlows + maxSenders {
		g.Expect(ask("tcp")).To(Equal(http.StatusForbidden))
		held.Go(func() { ask("udp") })
		<-dialling
	}
	g.Expect(ask("tcp")).To(Equal(http.StatusTooManyRequests))
	close(release)
	held.Wait()
	g.Expect(ask("tcp")).To(Equal(http.StatusForbidden))
}
