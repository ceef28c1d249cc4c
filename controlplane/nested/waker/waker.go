// Package waker stands in for the API server of a sleeping tenant, and tracks how long an awake tenant has been unused.
// It has no credential of the super cluster: the manager polls it.
package waker

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
)

// The paths of the port for the manager and the API server.
const (
	// AuditPath takes the API server's audit events.
	AuditPath = "/audit"
	// StatePath gives the State at once.
	StatePath = "/state"
	// WantedPath gives it when it is Wanted, or after half a minute.
	WantedPath = "/wanted"
)

const (
	maxEvents = 32 << 20
	// shutdownDelay is how long connections are still accepted after the signal to stop, while the Service drops the pod.
	shutdownDelay = 5 * time.Second
)

// State is what the manager asks for.
type State struct {
	// Wanted means that a user is waiting for the tenant to wake.
	Wanted bool `json:"wanted"`
	// Idle is how long no user has made a request.
	Idle time.Duration `json:"idle"`
}

// Waker serves one tenant.
type Waker struct {
	tls       *tls.Config
	users     credentials
	apiServer string
	activity  activity
	// lastRequestAt is when a user's request was last held, in Unix nanoseconds. It is zero once the API server is back.
	lastRequestAt atomic.Int64
	relays        sync.WaitGroup
}

// Load returns a waker with the files of its Secret, for the API server at an address.
func Load(files map[string][]byte, apiServer string) (*Waker, error) {
	config, err := pki.Mutual(pki.FromData(files), files[workload.CAFile])
	if err != nil {
		return nil, err
	}
	users, err := loadCredentials(files)
	if err != nil {
		return nil, err
	}
	return &Waker{tls: config, users: users, apiServer: apiServer, activity: activity{streams: map[types.UID]time.Time{}}}, nil
}

// Serve serves users on front, and the manager and the API server on back. When ctx ends it returns once the relayed
// connections have closed.
func (w *Waker) Serve(ctx context.Context, front, back net.Listener) error {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+AuditPath, w.audit)
	mux.HandleFunc("GET "+StatePath, w.state)
	mux.HandleFunc("GET "+WantedPath, func(rw http.ResponseWriter, r *http.Request) {
		_ = wait.PollUntilContextTimeout(r.Context(), 100*time.Millisecond, 30*time.Second, true, func(context.Context) (bool, error) { return w.wanted(), nil })
		w.state(rw, r)
	})
	// The other components' certificates come from the same CA.
	privileged := http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if !slices.Contains(r.TLS.PeerCertificates[0].Subject.Organization, user.SystemPrivilegedGroup) {
			http.Error(rw, "forbidden", http.StatusForbidden)
			return
		}
		mux.ServeHTTP(rw, r)
	})
	open := w.tls.Clone()
	open.ClientAuth = tls.RequestClientCert

	group, failed := errgroup.WithContext(ctx)
	users, others := newServer(http.HandlerFunc(w.hold)), newServer(privileged)
	group.Go(func() error { return users.Serve(tls.NewListener(w.relayOrAccept(front), open)) })
	group.Go(func() error { return others.Serve(tls.NewListener(back, w.tls)) })
	<-failed.Done()
	time.Sleep(shutdownDelay)
	_, _ = users.Shutdown(context.Background()), others.Close()
	err := group.Wait()
	if ctx.Err() == nil {
		return err
	}
	w.relays.Wait()
	return nil
}

func newServer(handler http.Handler) *http.Server {
	// Each probe is a failed handshake.
	return &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
}

func (w *Waker) audit(rw http.ResponseWriter, r *http.Request) {
	var list auditv1.EventList
	if err := json.NewDecoder(http.MaxBytesReader(rw, r.Body, maxEvents)).Decode(&list); err != nil {
		http.Error(rw, err.Error(), http.StatusBadRequest)
		return
	}
	w.activity.record(list.Items, time.Now())
}

func (w *Waker) state(rw http.ResponseWriter, _ *http.Request) {
	_ = json.NewEncoder(rw).Encode(State{Wanted: w.wanted(), Idle: w.activity.idle(time.Now())})
}

// wanted reports whether a user is waiting. A user who has stopped retrying no longer counts.
func (w *Waker) wanted() bool {
	return time.Since(time.Unix(0, w.lastRequestAt.Load())) < 2*maxHold
}
