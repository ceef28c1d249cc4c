// Package syncer runs tenants' pods in the super cluster. It puts together the engine, the kinds, the registry of
// tenants and the Service webhook.
package syncer

import (
	"context"
	"errors"
	"net"
	"slices"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/reach"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/custom"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/dns"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/drain"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/fence"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/kinds"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/metricsapi"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/pod"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/service"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/tenants"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/token"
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
	// Dial, if set, makes the connections to tenants' API servers and to the vn-agent.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Setup adds a syncer to a manager that was made with tenants.CacheOptions. It works until ctx ends.
func Setup(ctx context.Context, mgr ctrl.Manager, o Options) error {
	sync, err := engine.New(ctx, mgr.GetConfig(), o.Shard)
	if err != nil {
		return err
	}
	super, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	directory := tenants.Directory{Client: mgr.GetClient(), Dial: o.Dial}
	survey := reach.NewSurvey(mgr)
	survey.Changed = func(reach.Cluster, reach.Cluster) {
		for _, t := range sync.Tenants() {
			t.Enqueue(fence.BoundaryKey)
		}
	}
	o.Webhook.Revoke = directory.Revoke
	mgr.GetWebhookServer().Register(service.PathPrefix, &service.Webhook{Endpoint: o.Webhook, Super: super, Lookup: directory.Lookup})

	builtin := o.kinds()
	registry := &tenants.Registry{
		Directory: directory, Live: mgr.GetAPIReader(), Engine: sync, Scope: o.Scope, Shard: o.Shard,
		Survey: survey, Probe: &fence.Probe{Live: mgr.GetAPIReader(), Namespace: o.Namespace, Dial: o.Dial},
		Kinds: func(s engine.Settings) []engine.Kind {
			fences := fence.Kinds(fence.Super{Live: mgr.GetAPIReader(), Survey: survey})
			return slices.Concat(builtin, fences, []engine.Kind{pod.Compliance()}, custom.Kinds(s.Policy.CustomKinds))
		},
	}
	deadline := &drain.Deadline{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Shard: o.Shard, Policy: directory.Policy}
	return errors.Join(mgr.Add(survey), registry.SetupWithManager(ctx, mgr), deadline.SetupWithManager(mgr))
}

// kinds is everything that is synced for every tenant.
func (o Options) kinds() []engine.Kind {
	return slices.Concat(kinds.Storage, kinds.Network, []engine.Kind{
		// Down.
		kinds.Namespaces,
		kinds.ConfigMaps,
		kinds.Secrets,
		pod.Kind(o.HelperImage),
		service.Kind,

		// Up.
		node.Kind(o.Agent),
		kinds.Events,
		kinds.ServiceCIDRs,

		// What we keep on a tenant's behalf.
		token.Pods,
		pod.Fixtures,
		pod.Bootstrap,
		dns.Kind(o.DNSImage),
		o.Webhook.Registration(),
		metricsapi.Kind(o.Agent, o.Webhook.CAFile),
	})
}
