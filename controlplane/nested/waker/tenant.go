package waker

import (
	"bytes"
	"context"
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
)

// tenant serves one tenant's port. It shares no lock, limit or state with another.
type tenant struct {
	uid          types.UID
	registeredAt time.Time
	listener     net.Listener
	server       *http.Server
	expiry       *time.Timer
	auditLimits  auditLimits
	// outsiders leaves out the tenant's own pods, and users does not.
	outsiders, users activity

	mu    sync.Mutex
	files map[string][]byte
	keys  keys
	phase Phase
	// phaseSince is when the phase began, and lastRequestAt when a request was last held during it.
	phaseSince, lastRequestAt time.Time
	// changed is closed, and replaced, when either of those times changes.
	changed chan struct{}
}

// keys are what a tenant's files hold.
type keys struct {
	tls *tls.Config
	// users are those who may wake the tenant, and components those that the cluster CA has signed for.
	users, components credentials
}

func loadKeys(files map[string][]byte) (keys, error) {
	config, err := pki.Mutual(pki.FromData(files), files[workload.CAFile])
	if err != nil {
		return keys{}, err
	}
	// The handlers verify certificates, against more CAs than this one.
	config.ClientAuth, config.ClientCAs = tls.RequestClientCert, nil
	users, err := loadCredentials(files)
	return keys{tls: config, users: users, components: credentials{authorities: config.RootCAs}}, err
}

func newTenant(uid types.UID) *tenant {
	return &tenant{
		uid: uid, registeredAt: time.Now(), auditLimits: newAuditLimits(), changed: make(chan struct{}),
		outsiders: activity{counts: caller.isOutsider}, users: activity{counts: caller.isUser},
	}
}

func (t *tenant) configure(config Tenant) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.files == nil || !maps.EqualFunc(t.files, config.Files, bytes.Equal) {
		loaded, err := loadKeys(config.Files)
		if err != nil {
			return err
		}
		t.files, t.keys = config.Files, loaded
	}
	if t.phase == config.Phase {
		return nil
	}
	if t.phase == Asleep {
		t.outsiders.forgetStreams()
		t.users.forgetStreams()
	}
	t.phase, t.phaseSince, t.lastRequestAt = config.Phase, time.Now(), time.Time{}
	t.notify()
	return nil
}

// touch records a use by anyone.
func (t *tenant) touch() {
	t.outsiders.touch(time.Now())
	t.users.touch(time.Now())
}

func (t *tenant) notify() {
	close(t.changed)
	t.changed = make(chan struct{})
}

func (t *tenant) currentKeys() keys {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.keys
}

// serve speaks only HTTP/1.1, so that the limits on connections also bound requests.
func (t *tenant) serve(listener net.Listener) {
	t.listener = limitConnections(listener)
	t.server = newServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path == AuditPath {
			t.audit(rw, r)
		} else {
			t.hold(rw, r)
		}
	}))
	t.server.ReadTimeout, t.server.WriteTimeout = requestTimeout, requestTimeout
	config := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return t.currentKeys().tls, nil }}
	go func() { _ = t.server.Serve(tls.NewListener(t.listener, config)) }()
}

func (t *tenant) close() {
	t.expiry.Stop()
	_, _ = t.listener.Close(), t.server.Close()
}

// await returns when the timeout has passed or done is true. It calls done with the lock held.
func (t *tenant) await(ctx context.Context, timeout time.Duration, done func() bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for ctx.Err() == nil {
		t.mu.Lock()
		over, changed := done(), t.changed
		t.mu.Unlock()
		if over {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// wanted reports whether a client is waiting. One that has stopped retrying no longer counts. It needs the lock.
func (t *tenant) wanted() bool {
	return t.phase == Asleep && time.Since(t.lastRequestAt) < 2*maxHold
}

func (t *tenant) state() State {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	return State{Wanted: t.wanted(), Idle: t.outsiders.idle(now), IdleWithPods: t.users.idle(now), Watched: now.Sub(t.registeredAt)}
}
