package waker

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

// What the clients of one tenant may take of the process.
const (
	maxConnections       = 256
	connectionsPerSecond = 100
	maxHeader            = 64 << 10
	headerTimeout        = 5 * time.Second
	requestTimeout       = 30 * time.Second
)

func newServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler, ReadHeaderTimeout: headerTimeout, IdleTimeout: time.Minute, MaxHeaderBytes: maxHeader,
		ErrorLog: log.New(io.Discard, "", 0), // Each probe is a failed handshake.
	}
}

// limitedListener leaves the connections past its limits in the kernel's queue.
type limitedListener struct {
	net.Listener
	open   *semaphore.Weighted
	rate   *rate.Limiter
	ctx    context.Context
	cancel context.CancelFunc
}

func limitConnections(listener net.Listener) net.Listener {
	ctx, cancel := context.WithCancel(context.Background())
	return limitedListener{listener, semaphore.NewWeighted(maxConnections), rate.NewLimiter(connectionsPerSecond, maxConnections), ctx, cancel}
}

func (l limitedListener) Accept() (net.Conn, error) {
	if l.rate.Wait(l.ctx) != nil || l.open.Acquire(l.ctx, 1) != nil {
		return nil, net.ErrClosed
	}
	conn, err := l.Listener.Accept()
	if err != nil {
		l.open.Release(1)
		return nil, err
	}
	return &countedConn{conn, sync.OnceFunc(func() { l.open.Release(1) })}, nil
}

func (l limitedListener) Close() error {
	l.cancel()
	return l.Listener.Close()
}

type countedConn struct {
	net.Conn
	release func()
}

func (c *countedConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}
