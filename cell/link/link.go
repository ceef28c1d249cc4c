package link

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

// URL is what a path is appended to for a request through Link.Transport.
const URL = "http://link"

// Link carries HTTP both ways over one connection. It ends when the other side has not answered for about 40 seconds.
type Link struct {
	session *yamux.Session
	// Transport makes requests of the other side.
	Transport *http.Transport
	// tunnel is true if the link may carry flows. flows counts those that this side has opened.
	tunnel atomic.Bool
	flows  atomic.Int32
}

func open(conn net.Conn, side func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error)) (*Link, error) {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval, config.ConnectionWriteTimeout, config.AcceptBacklog = 15*time.Second, 25*time.Second, 64
	config.LogOutput = io.Discard
	session, err := side(conn, config)
	if err != nil {
		return nil, err
	}
	return &Link{session: session, Transport: &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return openStream(session) },
		// A stream is cheap to open, and an idle one would cost every cell its buffers.
		DisableKeepAlives:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeader,
	}}, nil
}

const (
	maxHeader = 64 << 10
	// maxRequests bounds what the other side can make this one hold.
	maxRequests = 256
	maxStreams  = maxRequests + 2*MaxFlows
)

// openStream opens a stream. It closes the session if that has too many, which happens when the other side never closes
// its halves.
func openStream(session *yamux.Session) (net.Conn, error) {
	if session.NumStreams() > maxStreams {
		_ = session.Close()
	}
	return session.Open()
}

// Serve answers the other side's requests, and returns when the link has ended.
func (l *Link) Serve(handler http.Handler) {
	// Closing the server would not end the requests that have hijacked their streams.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: time.Second, MaxHeaderBytes: maxHeader,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	limit := maxRequests
	if l.tunnel.Load() {
		limit = maxStreams
	}
	_ = server.Serve(streamLimitListener{l.session, limit})
	_ = server.Close()
}

// Close ends the link and all its requests.
func (l *Link) Close() { _ = l.session.Close() }

// Done is closed when the link has ended.
func (l *Link) Done() <-chan struct{} { return l.session.CloseChan() }

// streamLimitListener ends a session that has too many streams. Closing only the stream would not help, because it
// keeps its buffer until the other side closes it too.
type streamLimitListener struct {
	*yamux.Session
	limit int
}

func (b streamLimitListener) Accept() (net.Conn, error) {
	conn, err := b.Session.Accept()
	if err == nil && b.NumStreams() > b.limit {
		return nil, net.ErrClosed
	}
	return conn, err
}
