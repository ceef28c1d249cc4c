package waker

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// maxHold is less than the shortest timeout of common clients. client-go tries ten times.
	maxHold = 8 * time.Second
	// dialTimeout ends a try that goes to a pod which has just gone.
	dialTimeout = 500 * time.Millisecond
)

// fallbackListener is a listener that yields only the connections which the API server cannot take.
type fallbackListener struct {
	net.Listener
	unserved chan net.Conn
	closed   chan struct{}
	err      error
}

// relayOrAccept passes each connection through to the API server if that is up, because the users' Service takes a
// moment to switch back to it.
func (w *Waker) relayOrAccept(front net.Listener) net.Listener {
	s := &fallbackListener{Listener: front, unserved: make(chan net.Conn), closed: make(chan struct{})}
	w.relays.Go(func() {
		defer close(s.closed)
		for {
			conn, err := front.Accept()
			if err != nil {
				s.err = err
				return
			}
			w.relays.Go(func() {
				if server := w.dialAPIServer(); server != nil {
					relay(conn, server)
					return
				}
				select {
				case s.unserved <- conn:
				case <-s.closed:
					_ = conn.Close()
				}
			})
		}
	})
	return s
}

func (s *fallbackListener) Accept() (net.Conn, error) {
	select {
	case conn := <-s.unserved:
		return conn, nil
	case <-s.closed:
		return nil, s.err
	}
}

// dialAPIServer returns a connection to the API server, or nil. Its Service leads only to pods that are ready.
func (w *Waker) dialAPIServer() net.Conn {
	conn, err := net.DialTimeout("tcp", w.apiServer, dialTimeout)
	if err != nil {
		return nil
	}
	w.lastRequestAt.Store(0)
	return conn
}

func relay(a, b net.Conn) {
	var both sync.WaitGroup
	for _, way := range [][2]net.Conn{{a, b}, {b, a}} {
		both.Go(func() {
			_, _ = io.Copy(way[0], way[1])
			_, _ = a.Close(), b.Close()
		})
	}
	both.Wait()
}

// hold keeps a user's request until the API server is up, and has the client send it again on a new connection.
func (w *Waker) hold(rw http.ResponseWriter, r *http.Request) {
	rw.Header().Set("Connection", "close")
	if machineAgent(r.UserAgent()) || !w.users.valid(r) {
		unavailable(rw, "the cluster is asleep; a request with a user's credentials wakes it")
		return
	}
	w.activity.touch(time.Now())
	w.lastRequestAt.Store(time.Now().UnixNano())
	rw.Header().Set("Retry-After", "1")
	_ = wait.PollUntilContextTimeout(r.Context(), 100*time.Millisecond, maxHold, false, func(context.Context) (bool, error) {
		server := w.dialAPIServer()
		if server != nil {
			rw.Header().Set("Retry-After", "0")
			_ = server.Close()
		}
		return server != nil, nil
	})
	unavailable(rw, "the cluster is waking up; try again")
}

func unavailable(rw http.ResponseWriter, message string) {
	rw.Header().Set("Content-Type", "application/json")
	rw.WriteHeader(http.StatusServiceUnavailable)
	_ = json.NewEncoder(rw).Encode(metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: http.StatusServiceUnavailable, Reason: metav1.StatusReasonServiceUnavailable, Message: message,
	})
}
