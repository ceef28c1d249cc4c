package uplink

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"k8s.io/klog/v2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

// maxHandshakes limits the connections that are not authenticated yet.
const maxHandshakes = 64

// Listen is Run for a cell that the cell node dials. Anyone may connect, but only a caller with the cell node's
// certificate learns anything or replaces the current link. It returns when the listener is closed.
func (u *Uplink) Listen(ctx context.Context, listener net.Listener, welcomed func(link.Welcome) (http.Handler, error)) {
	handshakes := link.HandshakeLimiter{Max: maxHandshakes}
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			klog.ErrorS(err, "Waiting for the node")
			time.Sleep(time.Second)
			continue
		}
		done := handshakes.Add(conn)
		go func() {
			hello, proofErr := u.hello(ctx)
			l, welcome, err := link.ClientHandshake(ctx, conn, u.roots, u.own, hello)
			done()
			if err != nil {
				klog.V(1).InfoS("A call has failed", "from", conn.RemoteAddr(), "reason", errors.Join(err, proofErr))
				return
			}
			l.EnableTunnel()
			klog.InfoS("A call has ended", "from", conn.RemoteAddr(), "reason", u.serve(ctx, l, welcome, welcomed))
		}()
	}
}

// Tunnel opens a flow through the current link. If there is none, it waits briefly for the next.
func (u *Uplink) Tunnel(ctx context.Context, to link.Destination) (*link.Flow, error) {
	waiting, cancel := context.WithTimeout(ctx, backoffResetAfter)
	defer cancel()
	l, err := u.await(waiting)
	if err != nil {
		return nil, err
	}
	return l.Tunnel(ctx, to)
}
