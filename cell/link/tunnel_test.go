package link_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/netip"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

// tunnel is a link that the node has dialled. The node lets the cell reach one address.
type tunnel struct {
	*WithT
	t          *testing.T
	cell, node *link.Link
	allowed    netip.AddrPort
}

func newTunnel(t *testing.T, allowed net.Addr) *tunnel {
	return newTunnelWith(t, netip.MustParseAddrPort(allowed.String()), (&net.Dialer{}).DialContext)
}

func newTunnelWith(t *testing.T, allowed netip.AddrPort, dial func(ctx context.Context, network, address string) (net.Conn, error)) *tunnel {
	u := &tunnel{WithT: NewWithT(t), t: t, allowed: allowed}
	u.SetDefaultEventuallyTimeout(time.Minute)
	certificate, key, err := cert.GenerateSelfSignedCertKey(link.ServerName, nil, nil)
	u.Expect(err).NotTo(HaveOccurred())
	pair, err := tls.X509KeyPair(certificate, key)
	u.Expect(err).NotTo(HaveOccurred())
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	inCell, inNode := net.Pipe()
	answered := make(chan *link.Link)
	go func() {
		l, _ := link.ServerHandshake(t.Context(), inNode, pair, func(context.Context, link.Hello, *x509.Certificate) (link.Welcome, error) { return link.Welcome{}, nil })
		answered <- l
	}()
	u.cell, _, err = link.ClientHandshake(t.Context(), inCell, roots, pair, link.Hello{})
	u.Expect(err).NotTo(HaveOccurred())
	u.node = <-answered
	u.node.EnableTunnel()
	t.Cleanup(u.node.Close)
	go u.node.Serve(link.TunnelHandler(func(ctx context.Context, to link.Destination) (net.Conn, error) {
		if to.Address != u.allowed {
			return nil, link.ErrNotAllowed
		}
		return dial(ctx, to.Network, to.Address.String())
	}))
	return u
}

func listen(t *testing.T, serve func(*net.TCPConn)) net.Addr {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			go serve(conn)
		}
	}()
	return listener.Addr()
}

func (u *tunnel) open(network string) (*link.Flow, error) {
	return u.cell.Tunnel(u.t.Context(), link.Destination{Network: network, Address: u.allowed})
}

// dial returns a connection that goes through the tunnel.
func (u *tunnel) dial() *net.TCPConn {
	flow, err := u.open("tcp")
	u.Expect(err).NotTo(HaveOccurred())
	conn, err := net.Dial("tcp", listen(u.t, func(conn *net.TCPConn) { flow.Relay(conn) }).String())
	u.Expect(err).NotTo(HaveOccurred())
	u.t.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn)
}

func TestAConnectionCanAnswerAfterItHasHeardAll(t *testing.T) {
	u := newTunnel(t, listen(t, func(conn *net.TCPConn) {
		all, _ := io.ReadAll(conn)
		_, _ = conn.Write(all)
		_ = conn.Close()
	}))
	sent := make([]byte, 3<<20)
	_, _ = rand.Read(sent)
	conn := u.dial()
	u.Expect(conn.Write(sent)).To(Equal(len(sent)))
	u.Expect(conn.CloseWrite()).To(Succeed())
	got, err := io.ReadAll(conn)
	u.Expect(bytes.Equal(got, sent), err).To(BeTrue())
}

func TestWhatIsBrokenOffDoesNotLookFinished(t *testing.T) {
	served := make(chan *net.TCPConn, 2)
	u := newTunnel(t, listen(t, func(conn *net.TCPConn) { served <- conn }))
	conn, peer := u.dial(), <-served
	u.Expect(peer.SetLinger(0)).To(Succeed())
	u.Expect(peer.Close()).To(Succeed())
	u.Expect(io.Copy(io.Discard, conn)).Error().To(MatchError(syscall.ECONNRESET))

	conn, peer = u.dial(), <-served
	u.node.Close()
	for _, end := range []*net.TCPConn{conn, peer} {
		u.Expect(io.Copy(io.Discard, end)).Error().To(MatchError(syscall.ECONNRESET))
	}
}

func TestARefusalOrAFullTunnelLeavesTheLinkUp(t *testing.T) {
	u := newTunnel(t, listen(t, func(conn *net.TCPConn) {
		_, _ = io.Copy(io.Discard, conn)
		_ = conn.Close()
	}))
	for range 2000 {
		_, err := u.cell.Tunnel(t.Context(), link.Destination{Network: "tcp", Address: netip.MustParseAddrPort("127.0.0.1:1")})
		u.Expect(err).To(MatchError("tcp 127.0.0.1:1: the tunnel does not lead there"))
	}
	u.Expect(u.open("unix")).Error().To(MatchError(ContainSubstring("tcp or udp")))
	var last *link.Flow
	for range link.MaxFlows {
		var err error
		last, err = u.open("tcp")
		u.Expect(err).NotTo(HaveOccurred())
	}
	u.Expect(u.open("tcp")).Error().To(MatchError(ContainSubstring("flows already")))
	last.Close()
	u.Expect(u.open("tcp")).Error().NotTo(HaveOccurred())
}
