package integration

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/cert"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/dns"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/service"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/tenants"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

const helperImage = "example.com/syncer:test"

var agent = node.Agent{Host: "agent.example.svc", Port: 10250}

// process is a syncer that can be stopped and started again.
type process struct {
	shard   string
	certDir string
	port    int
	stop    func() error

	mu sync.Mutex
	// routes leads from a tenant's internal address to its API server on loopback, and to the vn-agent. Nothing else is ever dialled.
	routes map[string]string
	conns  map[string][]net.Conn
	writes []string
}

func newProcess() (*process, error) {
	p := &process{shard: "0", routes: map[string]string{}, conns: map[string][]net.Conn{}, stop: func() error { return nil }}
	for _, address := range network.Addresses() {
		p.routes[address] = address
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p.port = listener.Addr().(*net.TCPAddr).Port
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err = errors.Join(err, listener.Close()); err != nil {
		return nil, err
	}
	if p.certDir, err = os.MkdirTemp("", "nested-syncer-"); err != nil {
		return nil, err
	}
	return p, errors.Join(
		os.WriteFile(filepath.Join(p.certDir, "tls.crt"), certificate, 0o600),
		os.WriteFile(filepath.Join(p.certDir, "tls.key"), key, 0o600),
	)
}

func (p *process) url() string { return fmt.Sprintf("https://127.0.0.1:%d", p.port) }

func (p *process) start() error { return p.startWith(syncer.Setup) }

func (p *process) startWith(setup func(context.Context, ctrl.Manager, syncer.Options) error) error {
	connection := super.As("syncer")
	connection.Wrap(p.recordWrites())
	mgr, err := ctrl.NewManager(connection, ctrl.Options{
		Scheme:        super.Admin.Scheme(),
		Cache:         tenants.CacheOptions(daemon.Scope{}),
		Metrics:       server.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: p.port, CertDir: p.certDir}),
		Controller:    config.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	err = setup(ctx, mgr, syncer.Options{
		Shard: p.shard, Namespace: installed.Namespace, Agent: agent, DNSImage: dns.DefaultImage, HelperImage: helperImage, Dial: p.dial,
		Webhook: service.Endpoint{URL: p.url(), CAFile: filepath.Join(p.certDir, "tls.crt"), Key: []byte("test")},
	})
	if err != nil {
		cancel()
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- mgr.Start(ctx) }()
	p.stop = sync.OnceValue(func() error {
		cancel()
		return <-ended
	})
	return nil
}

func (p *process) remove() error { return errors.Join(p.stop(), os.RemoveAll(p.certDir)) }

// route leads a tenant's address to a server. With none, it cuts the tenant off.
func (p *process) route(address, server string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	address = net.JoinHostPort(address, "443")
	p.routes[address] = server
	for _, conn := range p.conns[address] {
		_ = conn.Close()
	}
	delete(p.conns, address)
}

func (p *process) dial(ctx context.Context, network, address string) (net.Conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.routes[address] == "" {
		return nil, errors.New("no route to " + address)
	}
	conn, err := (&net.Dialer{}).DialContext(ctx, network, p.routes[address])
	if err == nil {
		p.conns[address] = append(p.conns[address], conn)
	}
	return conn, err
}

// superWrites returns "METHOD path" for each write that the syncer has sent to the super cluster.
func (p *process) superWrites() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.writes)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (p *process) recordWrites() transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodGet {
				p.mu.Lock()
				p.writes = append(p.writes, r.Method+" "+r.URL.Path)
				p.mu.Unlock()
			}
			return next.RoundTrip(r)
		})
	}
}
