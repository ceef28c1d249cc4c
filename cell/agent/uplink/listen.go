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

// maxCallers bounds the handshakes that strangers can keep open.
const maxCallers = 64

// Listen is Run for a cell that the node dials. Anyone may connect, and only a caller with the node's certificate
// learns anything or takes the place of the last link. It returns when the listener is closed.
func (u *Uplink) Listen(ctx context.Context, listener net.Listener, welcomed func(link.Welcome) (http.Handler, error)) {
	callers := link.Lobby{Most: maxCallers}
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			klog.ErrorS(err, "Waiting for the node")
			time.Sleep(time.Second)
			continue
		}
		leave := callers.Enter(conn)
		go func() {
			hello, unproven := u.hello(ctx)
			l, welcome, err := link.Greet(ctx, conn, u.roots, u.own, hello)
			if leave(); err != nil {
				klog.V(1).InfoS("A call has failed", "from", conn.RemoteAddr(), "reason", errors.Join(err, unproven))
				return
			}
			l.CarryFlows()
			klog.InfoS("A call has ended", "from", conn.RemoteAddr(), "reason", u.serve(ctx, l, welcome, welcomed))
		}()
	}
}

// Tunnel opens a flow through the present link. With none, it waits a little for the next.
func (u *Uplink) Tunnel(ctx context.Context, to link.Target) (*link.Flow, error) {
	waiting, cancel := context.WithTimeout(ctx, steady)
	defer cancel()
	l, err := u.await(waiting)
	if err != nil {
		return nil, err
	}
	return l.Tunnel(ctx, to)
}
