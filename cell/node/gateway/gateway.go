// Package gateway is the node's end of each cell's link. It decides who a caller is, what it is shown and what it may
// write. Nothing that a cell sends is trusted: its pod may be root there.
package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/netpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pubkeypin"
)

// Gateway holds the links.
type Gateway struct {
	// Client reads from the cache, and Live does not.
	Client client.Client
	Live   client.Reader
	// Identify returns the id of the VM that a proof is from.
	Identify func(ctx context.Context, class string, proof []byte) (string, error)
	// Welcome has what is the same for every cell.
	Welcome link.Welcome
	// Changed is called with the name of a cell that has connected or gone.
	Changed func(cell string)
	// Misleads, if set, reports whether an endpoint of a Service is a port of the node's own that is no door of that Service.
	Misleads func(service client.ObjectKey, endpoint link.Target) bool
	// DoorAt, if set, returns where an endpoint leads that is a door, and otherwise the zero Door.
	DoorAt func(endpoint link.Target) Door
	// Policies works out each pod's rules, and Events tells of those that are not in force.
	Policies netpolicy.Resolver
	Events   events.EventRecorder

	mu       sync.Mutex
	sessions map[string]*Session
	records  map[string]*record
	// flows counts those that each tenant's cells have open.
	flows map[string]int
	// uncalled has the names of Cells that may need dialling.
	uncalled workqueue.TypedInterface[string]
}

// Serve answers cells, and dials those with a tunnel, until the context ends.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener, certificate func() (tls.Certificate, error)) error {
	var all sync.WaitGroup
	defer all.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	all.Go(func() { g.callCells(ctx, certificate) })
	handshakes := link.Lobby{Most: maxHandshakes}
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		own, err := certificate()
		if err != nil {
			return errors.Join(err, conn.Close())
		}
		leave := handshakes.Enter(conn)
		all.Go(func() {
			session := g.answer(ctx, conn, own)
			if leave(); session != nil {
				g.hold(ctx, session)
			}
		})
	}
}

func (g *Gateway) answer(ctx context.Context, conn net.Conn, own tls.Certificate) *Session {
	var cell *infrav1.Cell
	opened, err := link.Answer(ctx, conn, own, func(ctx context.Context, hello link.Hello, certificate *x509.Certificate) (welcome link.Welcome, err error) {
		if cell, err = g.admit(ctx, hello, pubkeypin.Of(certificate)); err != nil {
			return welcome, err
		}
		return g.welcome(ctx, cell)
	})
	if err != nil {
		// A load balancer's health check ends here too.
		ctrl.LoggerFrom(ctx).V(1).Info("Refused a connection", "from", conn.RemoteAddr(), "reason", err)
		return nil
	}
	return newSession(g, cell, opened)
}

// hold serves a session until it ends or the cell makes another.
func (g *Gateway) hold(ctx context.Context, session *Session) {
	name := session.cell
	g.locked(func() {
		if earlier := g.sessions[name]; earlier != nil {
			earlier.link.Close()
		}
		g.sessions[name] = session
		session.lost = time.Time{}
	})
	g.Changed(name)
	session.serve(ctx)
	g.locked(func() {
		if g.sessions[name] == session {
			delete(g.sessions, name)
		}
	})
	g.Changed(name)
}

func (g *Gateway) locked(do func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.sessions == nil {
		g.sessions, g.records, g.flows = map[string]*Session{}, map[string]*record{}, map[string]int{}
		g.uncalled = workqueue.NewTyped[string]()
	}
	do()
}

func (g *Gateway) toCall() (queue workqueue.TypedInterface[string]) {
	g.locked(func() { queue = g.uncalled })
	return queue
}

// Session returns a cell's, or nil if it is not connected.
func (g *Gateway) Session(cell string) (session *Session) {
	g.locked(func() { session = g.sessions[cell] })
	return session
}

// Sessions returns that of every connected cell that has a pod.
func (g *Gateway) Sessions() (all []*Session) {
	g.locked(func() { all = slices.Collect(maps.Values(g.sessions)) })
	return slices.DeleteFunc(all, (*Session).warm)
}

// Silence is zero for a connected cell. For any other it is the time since that was first asked.
func (g *Gateway) Silence(cell string) (silence time.Duration) {
	known := g.record(cell)
	g.locked(func() {
		if g.sessions[cell] != nil {
			return
		}
		if known.lost.IsZero() {
			known.lost = time.Now()
		}
		silence = max(time.Since(known.lost), 1)
	})
	return silence
}

// Forget drops all that is held for a cell that is gone.
func (g *Gateway) Forget(cell string) {
	g.locked(func() {
		if session := g.sessions[cell]; session != nil {
			session.link.Close()
		}
		delete(g.records, cell)
	})
}
