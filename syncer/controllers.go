package syncer

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/metricsapi"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/follow"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/netprobe"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/network"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/nodeview"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/peeraddresses"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/config"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/custom"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/dns"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/event"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/namespace"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networking"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networkpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/scheduling"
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
	// homeWorkloads and targetWorkloads sync pods and their storage. They are shared too.
	homeWorkloads, targetWorkloads []engine.Controller
}

func newControllers(o Options, addresses *netpol.AddressWatcher, probe *networkpolicy.Probe) controllers {
	placer := placement.New(o.HelperImage)
	return controllers{
		options: o, addresses: addresses, probe: probe,
		homeWorkloads: placer.HomeControllers(), targetWorkloads: placer.TargetControllers(),
		everywhere: []engine.Controller{
			token.Pods, pod.Prerequisites,
			config.ConfigMaps, config.Secrets, follow.Budgets, scheduling.PriorityClasses, scheduling.RuntimeClasses, event.Controller,
		},
	}
}

// inHome returns the controllers of a new session in the home cluster, which live reads past the caches.
func (c controllers) inHome(s translate.Settings, live client.Reader) []engine.Controller {
	return slices.Concat(
		c.homeWorkloads, c.everywhere,
		[]engine.Controller{
			// Copied to the super cluster.
			namespace.Controller, network.HomeServices, network.HomeEndpointSlices, network.HomeIngresses,
			// Synced to the tenant.
			nodeview.AtHome(c.options.Agent), networking.IngressClasses, networking.ServiceCIDRs, dns.Endpoints,
			// Kept on the tenant's behalf.
			dns.Controller(c.options.DNSImage),
			pod.Bootstrap, c.options.Webhook.Registration(), metricsapi.Controller(c.options.Agent, c.options.Webhook.CAFile),
		},
		network.HomePolicies(live, c.addresses, c.probe),
		[]engine.Controller{pod.Compliance(), peeraddresses.Controller(live)},
		custom.Controllers(s.Policy.CustomKinds),
	)
}

// inTarget returns the controllers of a new session in a target, which live reads past the caches.
func (c controllers) inTarget(live client.Reader) []engine.Controller {
	return slices.Concat(
		c.targetWorkloads, c.everywhere,
		[]engine.Controller{
			// Copied to the target.
			follow.Namespaces(), network.MirrorServices, network.TargetEndpointSlices, network.TargetIngresses,
			// Synced to the tenant.
			nodeview.InTarget(c.options.Agent), networking.NonDefaultIngressClasses,
			// Kept on the tenant's behalf.
			network.TargetDNS(c.options.DNSImage), peeraddresses.Source,
		},
		network.TargetPolicies(live, c.addresses),
		[]engine.Controller{pod.Compliance(), placement.Presence(), netprobe.Controller(c.options.HelperImage)},
	)
}
