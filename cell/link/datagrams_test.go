package link_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

func socket(t *testing.T) *net.UDPConn {
	s, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestEachDatagramStaysWholeAndIsAnsweredToItsSender(t *testing.T) {
	echo, entrance := socket(t), socket(t)
	go func() {
		buffer := make([]byte, 1<<16)
		for n, from, err := echo.ReadFrom(buffer); err == nil; n, from, err = echo.ReadFrom(buffer) {
			_, _ = echo.WriteTo(buffer[:n], from)
		}
	}()
	u := newTunnel(t, echo.LocalAddr())
	go link.RelayDatagrams(t.Context(), entrance, func(context.Context, netip.Addr) (*link.Flow, error) { return u.open("udp") })
	// There are more senders than a link has flows.
	for n := range link.MaxFlows + 100 {
		caller, buffer := socket(t), make([]byte, 1<<16)
		u.Expect(caller.SetDeadline(time.Now().Add(time.Minute))).To(Succeed())
		for _, text := range []string{fmt.Sprint(n), fmt.Sprintf("%40000d", n)} {
			u.Expect(caller.WriteTo([]byte(text), entrance.LocalAddr())).To(Equal(len(text)))
			size, err := caller.Read(buffer)
			u.Expect(string(buffer[:size]) == text, err).To(BeTrue())
		}
	}
}

// gatedSocket is a socket whose senders wait until the test admits them. All flows lead to heard.
type gatedSocket struct {
	*tunnel
	entrance net.Addr
	// asking has, for each new sender, what to close to admit it.
	asking  chan chan struct{}
	waiting atomic.Int32
	heard   chan string
}

func newGatedSocket(t *testing.T) *gatedSocket {
	entrance := socket(t)
	p := &gatedSocket{entrance: entrance.LocalAddr(), asking: make(chan chan struct{}, 1), heard: make(chan string, 100)}
	p.tunnel = newTunnelWith(t, anywhere, func(context.Context, string, string) (net.Conn, error) {
		local, remote := net.Pipe()
		go func() {
			buffer := make([]byte, 1<<16)
			for n, err := remote.Read(buffer); err == nil; n, err = remote.Read(buffer) {
				p.heard <- strings.TrimSpace(string(buffer[:n]))
			}
		}()
		return local, nil
	})
	go link.RelayDatagrams(t.Context(), entrance, func(ctx context.Context, _ netip.Addr) (*link.Flow, error) {
		p.waiting.Add(1)
		defer p.waiting.Add(-1)
		admit := make(chan struct{})
		p.asking <- admit
		select {
		case <-admit:
			return p.open("udp")
		case <-ctx.Done():
			return nil, link.ErrNotAllowed
		}
	})
	return p
}

// anywhere is the target of a tunnel that dials nothing.
var anywhere = netip.MustParseAddrPort("127.0.0.1:1")

func (p *gatedSocket) send(from *net.UDPConn, text string) {
	p.Expect(from.WriteTo([]byte(text), p.entrance)).To(Equal(len(text)))
}

// newSender returns a new sender, once the relay has read its datagram and so all earlier ones.
func (p *gatedSocket) newSender(text string) (from *net.UDPConn, admit chan struct{}) {
	from = socket(p.t)
	p.send(from, text)
	select {
	case admit = <-p.asking:
	case <-time.After(time.Minute):
		p.t.Fatal("no flow was asked for")
	}
	return from, admit
}

func TestStrangersPushOutOnlyEachOther(t *testing.T) {
	p := newGatedSocket(t)
	friend, admit := p.newSender("first")
	close(admit)
	p.Eventually(p.heard).Should(Receive(Equal("first")))
	for range 2 * link.MaxSenders {
		p.newSender("let me in")
	}
	p.Eventually(p.waiting.Load).Should(BeEquivalentTo(link.MaxSenders))
	p.send(friend, "second")
	p.Eventually(p.heard).Should(Receive(Equal("second")))
}

func TestWhatWaitsForAFlowIsBoundedInBytes(t *testing.T) {
	const fit = 4
	p, large := newGatedSocket(t), func(n int) string { return fmt.Sprintf("%*d", link.MaxQueued/fit, n) }
	from, admit := p.newSender(large(0))
	for n := 1; n < 2*fit; n++ {
		p.send(from, large(n))
		p.newSender("keep pace")
	}
	close(admit)
	for n := range fit {
		p.Eventually(p.heard).Should(Receive(Equal(fmt.Sprint(n))))
	}
	p.send(from, "later")
	var next string
	p.Eventually(p.heard).Should(Receive(&next))
	p.Expect(next).To(Equal("later"))
}

// overdue is a silent connection whose deadline passes as soon as it is set.
type overdue struct{ net.Conn }

func (c overdue) SetDeadline(time.Time) error { return c.Conn.SetDeadline(time.Now()) }

func TestAnOutletEndsAnIdleUDPFlowAndNoIdleConnection(t *testing.T) {
	ends := make(chan net.Conn, 1)
	u := newTunnelWith(t, anywhere, func(context.Context, string, string) (net.Conn, error) {
		local, remote := net.Pipe()
		ends <- remote
		return overdue{local}, nil
	})
	for _, c := range []struct {
		network string
		timeout time.Duration
		want    error
	}{{"udp", time.Minute, io.EOF}, {"tcp", 100 * time.Millisecond, os.ErrDeadlineExceeded}} {
		u.Expect(u.open(c.network)).Error().NotTo(HaveOccurred())
		remote := <-ends
		_ = remote.SetDeadline(time.Now().Add(c.timeout)) // It fails if the flow has ended already.
		u.Expect(remote.Read(make([]byte, 1))).Error().To(MatchError(c.want), c.network)
	}
}
