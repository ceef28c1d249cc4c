package syncer

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/kinds"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/metricsapi"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/connection"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/netprobe"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/peeraddresses"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/custom"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/dns"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networkpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/service"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/storage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/token"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// controllers says which controllers run in a tenant's session.
type controllers struct {
	options   Options
	addresses *netpol.AddressWatcher
	probe     *networkpolicy.Probe
	// everywhere run in every cluster. All sessions share their state.
	everywhere []engine.Controller
}

func newControllers(o Options, addresses *netpol.AddressWatcher, probe *networkpolicy.Probe) controllers {
	return controllers{
		options: o, addresses: addresses, probe: probe,
		everywhere: []engine.Controller{node.Controller(o.Agent), pod.Kind(o.HelperImage), token.Pods, pod.Fixtures, dns.Controller(o.DNSImage)},
	}
}

// inHome returns the controllers of a new session in the home cluster, which live reads past the caches.
func (c controllers) inHome(s translate.Settings, live client.Reader) []engine.Controller {
	return slices.Concat(
		c.everywhere, storage.Controllers(), kinds.Storage, kinds.Network,
		[]engine.Controller{
			// Copied to the super cluster.
			kinds.Namespaces, kinds.ConfigMaps, kinds.Secrets, service.Controller,
			// Synced to the tenant.
			kinds.Events, kinds.ServiceCIDRs,
			// Kept on the tenant's behalf.
			pod.Bootstrap, c.options.Webhook.Registration(), metricsapi.Controller(c.options.Agent, c.options.Webhook.CAFile),
		},
		networkpolicy.Controllers(networkpolicy.Super{Live: live, Survey: c.addresses, Probe: c.probe}),
		[]engine.Controller{pod.Compliance(), peeraddresses.Controller(live)},
		custom.Controllers(s.Policy.CustomKinds),
	)
}

// inTarget returns the controllers of a new session in a target, which live reads past the caches.
func (c controllers) inTarget(live client.Reader) []engine.Controller {
	return slices.Concat(
		c.everywhere, storage.Controllers(), kinds.InTarget,
		[]engine.Controller{service.Echoes, peeraddresses.Source, connection.Evictions},
		networkpolicy.Controllers(networkpolicy.Super{Live: live, Survey: c.addresses}),
		[]engine.Controller{pod.Compliance(), connection.Presence(), netprobe.Controller(c.options.HelperImage)},
	)
}
