// Package vnagent serves the kubelet API and the metrics API to tenants' API servers, from the super API server.
//
// A caller reaches its own pods and nothing else. The agent keeps no state, so any replica can serve any request.
package vnagent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ratelimit"
)

// Options say where and for whom the agent serves.
type Options struct {
	// Listener accepts the tenants' connections. The agent adds TLS.
	Listener net.Listener
	// CertDir holds tls.crt and tls.key, which are read again when they change.
	CertDir string
	// Scope selects the NestedClusters that are served.
	Scope daemon.Scope
	TLS   daemon.TLS
	// Namespace is the provider's. Without it, no target is served and no kubelet is read.
	Namespace string
	// DrainTimeout is how long open streams may go on once the manager stops. The manager must wait that long, and a little more.
	DrainTimeout time.Duration
}

type agent struct {
	callers *callers
	home    *cluster
	targets *targets
	// streamCtx is cancelled when the drain timeout has passed, to end the streams that are still open.
	streamCtx context.Context
	// live reads the super cluster's objects without a cache.
	live client.Reader
	// scrapes bounds the kubelets' answers that are in memory at once.
	scrapes *semaphore.Weighted
	// These limit each tenant's streams, its scrapes, and its other requests.
	streamLimiter, scrapeLimiter, readLimiter ratelimit.Limiter
}

// Setup adds the agent to a manager whose scheme has the core and infrastructure kinds.
// Every replica serves, leader or not.
func Setup(ctx context.Context, mgr manager.Manager, o Options) error {
	a, err := newAgent(ctx, mgr, o)
	if err != nil {
		return err
	}
	certs, err := certwatcher.New(filepath.Join(o.CertDir, corev1.TLSCertKey), filepath.Join(o.CertDir, corev1.TLSPrivateKeyKey))
	if err != nil {
		return fmt.Errorf("reading the serving certificate: %w", err)
	}
	var cut context.CancelCauseFunc
	a.streamCtx, cut = context.WithCancelCause(context.WithoutCancel(ctx))
	server := &server{
		drain: o.DrainTimeout, interrupt: cut,
		http: &http.Server{
			Handler:           a.routes(),
			ReadHeaderTimeout: 30 * time.Second,
			IdleTimeout:       2 * time.Minute,
		},
		listener: tls.NewListener(o.Listener, o.TLS.Apply(&tls.Config{
			MinVersion:     tls.VersionTLS12,
			GetCertificate: certs.GetCertificate,
			// The handshake only proves that the caller holds the key. Each request looks up whose key it is.
			ClientAuth: tls.RequestClientCert,
			NextProtos: []string{"http/1.1"},
		})),
	}
	return errors.Join(mgr.Add(certs), mgr.Add(server), mgr.AddReadyzCheck("tenants", func(r *http.Request) error {
		if !mgr.GetCache().WaitForCacheSync(r.Context()) {
			return errors.New("the NestedClusters have not been read yet")
		}
		return nil
	}))
}

func newAgent(ctx context.Context, mgr manager.Manager, o Options) (*agent, error) {
	callers, err := newCallers(ctx, mgr.GetCache(), o.Scope)
	if err != nil {
		return nil, fmt.Errorf("watching NestedClusters: %w", err)
	}
	if _, err := mgr.GetCache().GetInformer(ctx, &v1alpha1.TenantProfile{}); err != nil {
		return nil, fmt.Errorf("watching TenantProfiles: %w", err)
	}
	home, err := newCluster(mgr.GetConfig(), o.Namespace)
	return &agent{
		callers: callers, home: home, targets: &targets{live: mgr.GetAPIReader(), namespace: o.Namespace},
		live: mgr.GetAPIReader(), scrapes: semaphore.NewWeighted(maxScrapes),
	}, err
}
