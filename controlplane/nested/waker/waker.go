// Package waker stands in for the API servers of sleeping tenants, and tracks how long awake tenants have been unused.
//
// One process serves all tenants, each on a port of its own, as a client that dials an IP address does not say which
// server it wants. The waker has no credential of the super cluster or of a tenant, and passes no request on. The manager
// tells it of each tenant, and asks for that tenant's state, in one repeated call.
package waker

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

const (
	// tenantTTL is how long a tenant is served after the manager's last call for it.
	tenantTTL = 10 * time.Minute
	// maxRequest leaves room for a whole Secret in base64.
	maxRequest = 2 << 20
)

// Waker is the handler of the manager's calls, and serves the tenants that they name.
type Waker struct {
	// Host is the address on whose ports the tenants are served. It is empty for all.
	Host string

	mu      sync.Mutex
	tenants map[int32]*tenant
}

// Serve answers the manager until ctx ends. It calls config for each connection, which must present a client certificate.
func (w *Waker) Serve(ctx context.Context, listener net.Listener, config func() (*tls.Config, error)) error {
	server := newServer(w)
	server.TLSConfig = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		c, err := config()
		if err == nil {
			c.NextProtos = []string{"h2"}
		}
		return c, err
	}}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	err := server.ServeTLS(listener, "", "")
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// ServeHTTP takes a Request, and answers with the tenant's State.
func (w *Waker) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	if r.TLS == nil || len(r.TLS.VerifiedChains) == 0 || r.TLS.VerifiedChains[0][0].Subject.CommonName != names.Manager {
		http.Error(rw, "forbidden", http.StatusForbidden)
		return
	}
	var request Request
	if err := json.NewDecoder(http.MaxBytesReader(rw, r.Body, maxRequest)).Decode(&request); err != nil {
		http.Error(rw, err.Error(), http.StatusBadRequest)
		return
	}
	t, err := w.register(r.Context(), request.Tenant)
	if err != nil {
		http.Error(rw, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	t.await(r.Context(), min(request.Wait, MaxWait), t.wanted)
	_ = json.NewEncoder(rw).Encode(t.state())
}

// register starts to serve a tenant, or brings it up to date.
func (w *Waker) register(ctx context.Context, config Tenant) (*tenant, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The manager gives up a call when it has a newer configuration, which this one must not overwrite.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t := w.tenants[config.Port]
	if t != nil && t.uid == config.UID {
		t.expiry.Reset(tenantTTL)
		return t, t.configure(config)
	}
	// A port that passes to another tenant keeps no connection and no state.
	if t != nil {
		w.remove(config.Port)
	}
	t = newTenant(config.UID)
	if err := t.configure(config); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(w.Host, strconv.Itoa(int(config.Port))))
	if err != nil {
		return nil, fmt.Errorf("opening the tenant's port: %w", err)
	}
	t.serve(listener)
	t.expiry = time.AfterFunc(tenantTTL, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.tenants[config.Port] == t {
			w.remove(config.Port)
		}
	})
	if w.tenants == nil {
		w.tenants = map[int32]*tenant{}
	}
	w.tenants[config.Port] = t
	return t, nil
}

func (w *Waker) remove(port int32) {
	w.tenants[port].close()
	delete(w.tenants, port)
}
