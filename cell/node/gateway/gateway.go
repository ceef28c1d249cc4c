// Package gateway is the cell node's end of the link to each cell. It authenticates a cell, pushes the objects that its
// pod needs, and checks each write. Nothing that a cell sends is trusted, because its pod may be root in the VM.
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
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/netpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pubkeypin"
)

// Gateway accepts and keeps the connections of all cells.
type Gateway struct {
	// Client reads from the cache, and Live does not.
	Client client.Client
	Live   client.Reader
	// Identify verifies a VM's signed identity, and returns the VM's id.
	Identify func(ctx context.Context, class string, proof []byte) (string, error)
	// Welcome holds the settings that are the same for every cell.
	Welcome link.Welcome
	// Changed is called with the name of a cell that has connected or disconnected.
	Changed func(cell string)
	// IsForeignPort, if set, reports whether an endpoint has the cell node's own address but is not one of the
	// Service's proxy ports.
	IsForeignPort func(service client.ObjectKey, endpoint link.Destination) bool
	// BackendOf, if set, returns the pod port behind an endpoint that is a proxy port. For any other endpoint it
	// returns the zero value.
	BackendOf func(endpoint link.Destination) ProxyBackend
	// Policies resolves each pod's NetworkPolicies. Events reports those that cannot be enforced.
	Policies netpolicy.Resolver
	Events   events.EventRecorder
	// Clock measures how long a cell has been disconnected.
	Clock clock.PassiveClock

	mu          sync.Mutex
	connections map[string]*Connection
	states      map[string]*cellState
	// flows counts each tenant's open tunnel flows.
	flows map[string]int
	// toDial holds the names of the Cells that may need dialling.
	toDial workqueue.TypedInterface[string]
}

// Serve accepts connections from cells, and dials the tunnelled ones, until the context ends.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener, certificate func() (tls.Certificate, error)) error {
	var all sync.WaitGroup
	defer all.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	all.Go(func() { g.dialCells(ctx, certificate) })
	handshakes := link.HandshakeLimiter{Max: maxHandshakes}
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
		done := handshakes.Add(conn)
		all.Go(func() {
			connection := g.handshake(ctx, conn, own)
			done()
			if connection != nil {
				g.run(ctx, connection)
			}
		})
	}
}

func (g *Gateway) handshake(ctx context.Context, conn net.Conn, own tls.Certificate) *Connection {
	var cell *infrav1.Cell
	opened, err := link.ServerHandshake(ctx, conn, own, func(ctx context.Context, hello link.Hello, certificate *x509.Certificate) (welcome link.Welcome, err error) {
		if cell, err = g.authenticate(ctx, hello, pubkeypin.Of(certificate)); err != nil {
			return welcome, err
		}
		return g.welcome(ctx, cell)
	})
	if err != nil {
		// A load balancer's health check ends here too.
		ctrl.LoggerFrom(ctx).V(1).Info("Refused a connection", "from", conn.RemoteAddr(), "reason", err)
		return nil
	}
	return newConnection(g, cell, opened)
}

// run serves a connection until it ends or the cell replaces it with a new one.
func (g *Gateway) run(ctx context.Context, connection *Connection) {
	name := connection.cell
	g.locked(func() {
		if earlier := g.connections[name]; earlier != nil {
			earlier.link.Close()
		}
		g.connections[name] = connection
		connection.disconnectedAt = time.Time{}
	})
	g.Changed(name)
	connection.serve(ctx)
	g.locked(func() {
		if g.connections[name] == connection {
			delete(g.connections, name)
		}
	})
	g.Changed(name)
}

func (g *Gateway) locked(do func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.connections == nil {
		g.connections, g.states, g.flows = map[string]*Connection{}, map[string]*cellState{}, map[string]int{}
		g.toDial = workqueue.NewTyped[string]()
	}
	do()
}

func (g *Gateway) dialQueue() (queue workqueue.TypedInterface[string]) {
	g.locked(func() { queue = g.toDial })
	return queue
}

// Connection returns the named cell's connection, or nil if it has none.
func (g *Gateway) Connection(cell string) (connection *Connection) {
	g.locked(func() { connection = g.connections[cell] })
	return connection
}

// Connections returns the connections of all cells that have a pod.
func (g *Gateway) Connections() (all []*Connection) {
	g.locked(func() { all = slices.Collect(maps.Values(g.connections)) })
	return slices.DeleteFunc(all, (*Connection).warm)
}

// DisconnectedFor returns zero for a connected cell. For any other it returns the time since the first call that found
// the cell disconnected, which is never zero.
func (g *Gateway) DisconnectedFor(cell string) (elapsed time.Duration) {
	known := g.stateOf(cell)
	g.locked(func() {
		if g.connections[cell] != nil {
			return
		}
		if known.disconnectedAt.IsZero() {
			known.disconnectedAt = g.Clock.Now()
		}
		elapsed = max(g.Clock.Since(known.disconnectedAt), 1)
	})
	return elapsed
}

// Forget closes a cell's connection and drops its state.
func (g *Gateway) Forget(cell string) {
	g.locked(func() {
		if connection := g.connections[cell]; connection != nil {
			connection.link.Close()
		}
		delete(g.states, cell)
	})
}
