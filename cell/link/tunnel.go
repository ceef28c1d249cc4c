package link

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// TunnelPort is the port on which a tunnelled cell listens for the cell node.
	TunnelPort = 10270
	// TunnelPath is served by both sides of a tunnelled link, with TunnelHandler.
	TunnelPath = "/tunnel"
	// RoutesPath takes PUT in the cell, with every Destination that the cell may open a flow to.
	RoutesPath = "/routes"

	// MaxFlows is how many connections and UDP flows each side may have open through a link.
	MaxFlows    = 384
	dialTimeout = 10 * time.Second
)

// Destination is where a flow goes.
type Destination struct {
	// Network is tcp or udp.
	Network string         `json:"network"`
	Address netip.AddrPort `json:"address"`
}

// ErrNotAllowed is returned for a destination or a caller that a tunnel refuses.
var ErrNotAllowed = errors.New("the tunnel does not lead there")

// EnableTunnel raises the link's limit of streams, to make room for flows.
func (l *Link) EnableTunnel() { l.tunnel.Store(true) }

// Tunnel asks the other side to dial the destination. The caller must relay or close the Flow.
func (l *Link) Tunnel(ctx context.Context, to Destination) (*Flow, error) {
	if l.flows.Add(1) > MaxFlows {
		l.flows.Add(-1)
		return nil, fmt.Errorf("the tunnel has %d flows already", MaxFlows)
	}
	stream, err := openStream(l.session)
	if err != nil {
		l.flows.Add(-1)
		return nil, err
	}
	flow := &Flow{stream: stream, ended: l.Done(), close: sync.OnceFunc(func() { abortStream(stream); l.flows.Add(-1) })}
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, flow.close)
	err = flow.open(to)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		flow.close()
		return nil, err
	}
	return flow, nil
}

// abortStream closes a stream and interrupts a pending read, which Close alone does not.
func abortStream(stream net.Conn) {
	_ = stream.SetDeadline(time.Now())
	_ = stream.Close()
}

func (f *Flow) open(to Destination) error {
	query := url.Values{"network": {to.Network}, "address": {to.Address.String()}}
	request, err := http.NewRequest(http.MethodPost, URL+TunnelPath+"?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	// The other side hangs up after a refusal.
	request.Close = true
	if err := request.Write(f.stream); err != nil {
		return err
	}
	limited := &io.LimitedReader{R: f.stream, N: maxHeader}
	head := bufio.NewReader(limited)
	response, err := http.ReadResponse(head, request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusSwitchingProtocols {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 256))
		return fmt.Errorf("%s %s: %s", to.Network, to.Address, strings.TrimSpace(string(reason)))
	}
	limited.N = 0
	f.reader = io.MultiReader(head, f.stream)
	return nil
}

// TunnelHandler returns a handler for TunnelPath, which connects each flow to what dial returns. Each link needs its
// own.
func TunnelHandler(dial func(context.Context, Destination) (net.Conn, error)) http.Handler {
	var flows atomic.Int32
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The other side stops counting a flow a moment before this one does.
		defer flows.Add(-1)
		if flows.Add(1) > MaxFlows+maxSenders {
			http.Error(w, "the tunnel has too many flows", http.StatusTooManyRequests)
			return
		}
		query := r.URL.Query()
		address, err := netip.ParseAddrPort(query.Get("address"))
		to := Destination{query.Get("network"), address}
		if err != nil || to.Network != "tcp" && to.Network != "udp" {
			http.Error(w, "a target is tcp or udp, and an address with a port", http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), dialTimeout)
		defer cancel()
		conn, err := dial(ctx, to)
		if errors.Is(err, ErrNotAllowed) {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		} else if err != nil {
			http.Error(w, "nothing answers there", http.StatusBadGateway)
			return
		}
		stream, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			_ = conn.Close()
			return
		}
		if to.Network == "udp" {
			conn = idleTimeoutConn{conn}
		}
		// If this fails, so does the relay.
		_, _ = io.WriteString(stream, "HTTP/1.1 101 Switching Protocols\r\n\r\n")
		(&Flow{stream: stream, reader: buffered, ended: r.Context().Done(), close: func() { abortStream(stream) }}).Relay(conn)
	})
}
