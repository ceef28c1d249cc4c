// Package uplink keeps a cell connected to the cell node.
package uplink

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/userdata"
)

// redialBackoff starts short, because a VM often dials before the cell node has recorded its launch.
var redialBackoff = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 1.3, Jitter: 0.5, Cap: 5 * time.Second, Steps: 100}

// backoffResetAfter is how long a link must last for redialBackoff to start over.
const backoffResetAfter = 10 * time.Second

// proofTTL is how long a proof of identity is reused. GCE's expire after an hour.
const proofTTL = 10 * time.Minute

// Uplink is an http.RoundTripper for requests to the cell node. A request waits while there is no link.
type Uplink struct {
	cell  userdata.Agent
	roots *x509.CertPool
	own   tls.Certificate
	proof func(context.Context) ([]byte, error)
	// proofMu guards the cached proof.
	proofMu     sync.Mutex
	cachedProof []byte
	proofTime   time.Time

	mu      sync.Mutex
	current *link.Link
	// replaced is closed and made anew when current changes.
	replaced chan struct{}
}

// New returns an Uplink that enrols the key of its certificate with the VM's proof of identity.
func New(cell userdata.Agent, own tls.Certificate, proof func(context.Context) ([]byte, error)) (*Uplink, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(cell.NodeCA)) {
		return nil, errors.New("nodeCA holds no certificate")
	}
	return &Uplink{cell: cell, roots: roots, own: own, proof: proof, replaced: make(chan struct{})}, nil
}

// Run dials until the context ends, and serves each link with the handler that welcomed returns. If that fails, it
// dials again.
func (u *Uplink) Run(ctx context.Context, welcomed func(link.Welcome) (http.Handler, error)) {
	for backoff := redialBackoff; ; {
		lasted, err := u.connect(ctx, welcomed)
		if lasted > backoffResetAfter {
			backoff = redialBackoff
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff.Step()):
			klog.InfoS("Calling the node again", "reason", err)
		}
	}
}

func (u *Uplink) connect(ctx context.Context, welcomed func(link.Welcome) (http.Handler, error)) (time.Duration, error) {
	hello, proofErr := u.hello(ctx)
	l, welcome, err := link.Dial(ctx, u.cell.NodeAddress, u.roots, u.own, hello)
	if err != nil {
		return 0, errors.Join(err, proofErr)
	}
	began := time.Now()
	err = u.serve(ctx, l, welcome, welcomed)
	if welcome.Warm != nil && errors.Is(err, errEnded) {
		// The cell node closes a warm cell's link when it has a pod for it, so redial without a backoff.
		began = began.Add(-backoffResetAfter)
	}
	return time.Since(began), err
}

var errEnded = errors.New("the link ended")

// serve makes a link the current one, and serves it until it ends.
func (u *Uplink) serve(ctx context.Context, l *link.Link, welcome link.Welcome, welcomed func(link.Welcome) (http.Handler, error)) error {
	defer l.Close()
	defer context.AfterFunc(ctx, l.Close)()
	klog.InfoS("Connected to the node")
	u.mu.Lock()
	close(u.replaced)
	earlier := u.current
	u.current, u.replaced = l, make(chan struct{})
	u.mu.Unlock()
	if earlier != nil {
		earlier.Close()
	}
	handler, err := welcomed(welcome)
	if err != nil {
		return err
	}
	l.Serve(handler)
	return errEnded
}

// hello returns a usable Hello even with an error, which says why it has no proof. A key that is already enrolled needs
// none.
func (u *Uplink) hello(ctx context.Context) (link.Hello, error) {
	u.proofMu.Lock()
	defer u.proofMu.Unlock()
	var err error
	if u.cachedProof == nil || time.Since(u.proofTime) > proofTTL {
		u.cachedProof, err = u.proof(ctx)
		u.proofTime = time.Now()
	}
	return link.Hello{Cell: u.cell.Cell, Proof: u.cachedProof}, err
}

// Reset closes the current link, if there is one.
func (u *Uplink) Reset() {
	if l, _ := u.link(); l != nil {
		l.Close()
	}
}

// RoundTrip implements http.RoundTripper.
func (u *Uplink) RoundTrip(r *http.Request) (*http.Response, error) {
	l, err := u.await(r.Context())
	if err != nil {
		return nil, err
	}
	return l.Transport.RoundTrip(r)
}

func (u *Uplink) await(ctx context.Context) (*link.Link, error) {
	for {
		l, replaced := u.link()
		if l != nil {
			return l, nil
		}
		select {
		case <-replaced:
		case <-ctx.Done():
			return nil, fmt.Errorf("no link to the node: %w", ctx.Err())
		}
	}
}

func (u *Uplink) link() (live *link.Link, replaced <-chan struct{}) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.current != nil {
		select {
		case <-u.current.Done():
			u.current = nil
		default:
		}
	}
	return u.current, u.replaced
}
