// Package syncer runs tenants' pods in the super cluster. It puts together the engine, the controllers, the registry of
// tenants and the Service webhook.
package syncer

import (
	"context"
	"errors"
	"net"

	"github.com/prometheus/client_golang/prometheus"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/authorizer"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/drain"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/connection"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networkpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/service"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/tenants"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// Options are a syncer's settings.
type Options struct {
	Scope daemon.Scope
	// Shard is the value of the shard label on the NestedClusters that this syncer serves.
	Shard string
	// Namespace is the provider's.
	Namespace string
	// Webhook is where tenants reach the manager's webhook server.
	Webhook service.Endpoint
	// Agent is where they reach the vn-agent.
	Agent node.Agent
	// DNSImage is CoreDNS, and HelperImage the syncer's own.
	DNSImage, HelperImage string
	// Metrics, if set, gets those of the tenants that this replica leads.
	Metrics prometheus.Registerer
	// Dial, if set, makes the connections to tenants' API servers and to the vn-agent.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Setup adds a syncer to a manager that was made with tenants.CacheOptions. It works until ctx ends.
func Setup(ctx context.Context, mgr ctrl.Manager, o Options) error {
	if err := Serve(ctx, mgr, o); err != nil {
		return err
	}
	leader, err := NewLeader(ctx, mgr, o, nil)
	if err != nil {
		return err
	}
	return leader.Start()
}

// Serve adds the part of Setup that every replica runs: the Service webhook and the authorizer, for the tenants of all shards.
func Serve(ctx context.Context, mgr ctrl.Manager, o Options) error {
	super, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	directory := tenants.Directory{Client: mgr.GetClient(), Dial: o.Dial}
	o.Webhook.Revoke = directory.Revoke
	mgr.GetWebhookServer().Register(service.PathPrefix, &service.Webhook{Endpoint: o.Webhook, Super: super, Clock: clock.RealClock{}, Lookup: directory.Lookup})
	mgr.GetWebhookServer().Register(names.AuthorizerPath, authorizer.Handler())
	return tenants.Index(ctx, mgr)
}

// NewLeader returns the part of Setup that a shard's leader runs, until ctx ends. Every request of the leader's goes
// through the gate, if there is one.
func NewLeader(ctx context.Context, mgr ctrl.Manager, o Options, gate transport.WrapperFunc) (*Leader, error) {
	config := rest.CopyConfig(mgr.GetConfig())
	config.Wrap(gate)
	writer, err := client.New(config, client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), Cache: &client.CacheOptions{Reader: mgr.GetCache()}})
	if err != nil {
		return nil, err
	}
	directory, live := tenants.Directory{Client: writer, Dial: o.Dial, Gate: gate}, mgr.GetAPIReader()
	addresses, now := netpol.NewAddressWatcher(mgr), clock.RealClock{}
	probe := &networkpolicy.Probe{Live: live, Clock: now, Namespace: o.Namespace, Dial: o.Dial}
	o.Webhook.Revoke = directory.Revoke
	controllers := newControllers(o, addresses, probe)
	uncached, err := client.New(config, client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return nil, err
	}
	sync, err := engine.New(ctx, now, engine.LinkOptions{
		Config: config, Live: uncached, Shard: o.Shard,
		Controllers: func(s translate.Settings) []engine.Controller { return controllers.inHome(s, live) },
	})
	if err != nil {
		return nil, err
	}
	addresses.Changed = func(netpol.Cluster, netpol.Cluster) {
		for _, t := range sync.Tenants() {
			t.Sessions().Enqueue(networkpolicy.BoundaryKey)
		}
	}
	links := &connection.Links{
		Cache: mgr.GetCache(), Live: live, Namespace: o.Namespace, Engine: sync, Clock: now,
		Controllers: controllers.inTarget, Gate: gate, Policy: directory.Policy,
	}
	registry := &tenants.Registry{
		Directory: directory, Live: live, Engine: sync, Clock: now, Scope: o.Scope, Shard: o.Shard, Namespace: o.Namespace,
		LoadTargets: links.Load, Addresses: addresses, Probe: probe,
	}
	deadline := &drain.Deadline{Client: writer, Live: live, Clock: now, Shard: o.Shard, Policy: directory.Policy}
	return &Leader{engine: sync, registry: registry, Start: func() error {
		if o.Metrics != nil {
			if err := o.Metrics.Register(engine.Metrics{Engine: sync}); err != nil {
				return err
			}
		}
		return errors.Join(mgr.Add(addresses), registry.SetupWithManager(ctx, mgr), deadline.SetupWithManager(mgr), links.SetupWithManager(mgr))
	}}, nil
}
