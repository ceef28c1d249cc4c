// Package syncer runs tenants' pods in the super cluster. It puts together the engine, the kinds, the registry of
// tenants and the Service webhook.
package syncer

import (
	"context"
	"errors"
	"net"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/authorizer"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/drain"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/kinds"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/metricsapi"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/connection"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/network"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/netprobe"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/custom"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/dns"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networkpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/service"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/token"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/tenants"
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
	return Lead(ctx, mgr, o, nil)
}

// Serve adds the part of Setup that every replica runs: the Service webhook and the authorizer, for the tenants of all shards.
func Serve(ctx context.Context, mgr ctrl.Manager, o Options) error {
	super, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	directory := tenants.Directory{Client: mgr.GetClient(), Dial: o.Dial}
	o.Webhook.Revoke = directory.Revoke
	mgr.GetWebhookServer().Register(service.PathPrefix, &service.Webhook{Endpoint: o.Webhook, Super: super, Lookup: directory.Lookup})
	mgr.GetWebhookServer().Register(names.AuthorizerPath, authorizer.Handler())
	return tenants.Index(ctx, mgr)
}

// Lead adds the part of Setup that a shard's leader runs. The manager may have started. Every request of the leader's
// goes through the gate, if there is one.
func Lead(ctx context.Context, mgr ctrl.Manager, o Options, gate transport.WrapperFunc) error {
	config := rest.CopyConfig(mgr.GetConfig())
	config.Wrap(gate)
	sync, err := engine.New(ctx, config, o.Shard)
	if err != nil {
		return err
	}
	if o.Metrics != nil {
		if err := o.Metrics.Register(engine.Metrics{Engine: sync}); err != nil {
			return err
		}
	}
	writer, err := client.New(config, client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), Cache: &client.CacheOptions{Reader: mgr.GetCache()}})
	if err != nil {
		return err
	}
	directory, live := tenants.Directory{Client: writer, Dial: o.Dial, Gate: gate}, mgr.GetAPIReader()
	survey := netpol.NewAddressWatcher(mgr)
	survey.Changed = func(netpol.Cluster, netpol.Cluster) {
		for _, t := range sync.Tenants() {
			t.EnqueueEverywhere(networkpolicy.BoundaryKey)
		}
	}
	probe := &networkpolicy.Probe{Live: live, Namespace: o.Namespace, Dial: o.Dial}
	o.Webhook.Revoke = directory.Revoke
	builtin, inTarget := o.kinds()
	sync.TargetKinds = func(s engine.Settings) []engine.Controller {
		fences := networkpolicy.Kinds(networkpolicy.Super{Live: s.Target.Link, Survey: survey})
		return slices.Concat(inTarget, fences, []engine.Controller{pod.Compliance(), connection.Presence(), netprobe.Kind(o.HelperImage)})
	}
	sync.Uses = func(t *engine.Session, target string) bool { return network.Of(t).Has(target) }
	links := &connection.Links{Cache: mgr.GetCache(), Live: live, Namespace: o.Namespace, Engine: sync, Gate: gate, Policy: directory.Policy}
	registry := &tenants.Registry{
		Directory: directory, Live: live, Engine: sync, Scope: o.Scope, Shard: o.Shard, Namespace: o.Namespace,
		LoadTargets: links.Load, Survey: survey, Probe: probe,
		Kinds: func(s engine.Settings) []engine.Controller {
			fences := networkpolicy.Kinds(networkpolicy.Super{Live: live, Survey: survey, Probe: probe})
			return slices.Concat(builtin, fences, []engine.Controller{pod.Compliance(), network.Kind(live)}, custom.Kinds(s.Policy.CustomKinds))
		},
	}
	deadline := &drain.Deadline{Client: writer, Live: live, Shard: o.Shard, Policy: directory.Policy}
	return errors.Join(mgr.Add(survey), registry.SetupWithManager(ctx, mgr), deadline.SetupWithManager(mgr), links.SetupWithManager(mgr))
}

// kinds is everything that is synced for every tenant, at home and in each target.
func (o Options) kinds() (home, inTarget []engine.Controller) {
	everywhere := []engine.Controller{node.Kind(o.Agent), pod.Kind(o.HelperImage), token.Pods, pod.Fixtures, dns.Kind(o.DNSImage)}
	home = slices.Concat(everywhere, kinds.Storage, kinds.Network, []engine.Controller{
		// Down.
		kinds.Namespaces,
		kinds.ConfigMaps,
		kinds.Secrets,
		service.Kind,
		// Up.
		kinds.Events,
		kinds.ServiceCIDRs,
		// What we keep on a tenant's behalf.
		pod.Bootstrap,
		o.Webhook.Registration(),
		metricsapi.Kind(o.Agent, o.Webhook.CAFile),
	})
	return home, slices.Concat(everywhere, kinds.InTarget, []engine.Controller{service.Echoes, network.Source, connection.Evictions})
}
