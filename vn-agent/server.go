package vnagent

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/klog/v2"
)

// interruptTimeout is how long the clients of interrupted streams get to read the reason.
const interruptTimeout = 5 * time.Second

var errStopping = errors.New("the vn-agent that carried it was stopped")

// server serves the agent's routes, and drains when it is stopped. http.Server's own Shutdown does not wait for an
// upgraded connection.
type server struct {
	http     *http.Server
	listener net.Listener
	// drain is how long open streams may continue, after which interrupt ends them.
	drain     time.Duration
	interrupt context.CancelCauseFunc
}

// NeedLeaderElection has every replica serve.
func (*server) NeedLeaderElection() bool { return false }

// Start serves until the context has ended and the last stream has closed.
func (s *server) Start(ctx context.Context) error {
	// Each request holds a read lock, so taking the write lock waits for all of them.
	var serving sync.RWMutex
	routes := s.http.Handler
	s.http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		serving.RLock()
		defer serving.RUnlock()
		routes.ServeHTTP(w, r)
	})
	failed := make(chan error, 1)
	go func() { failed <- s.http.Serve(s.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	klog.InfoS("Waiting for open streams to end", "timeout", s.drain)
	drained := make(chan struct{})
	go func() {
		// Once this returns, the only requests left are those that were upgraded.
		_ = s.http.Shutdown(context.WithoutCancel(ctx))
		serving.Lock()
		defer serving.Unlock()
		close(drained)
	}()
	select {
	case <-drained:
		return nil
	case <-time.After(s.drain):
	}
	klog.InfoS("Cutting the streams that are still open")
	s.interrupt(errStopping)
	select {
	case <-drained:
	case <-time.After(interruptTimeout):
	}
	_ = s.http.Close() // It can only say that the listener is closed already.
	return nil
}
