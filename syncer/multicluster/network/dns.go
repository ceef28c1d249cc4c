package network

import (
	appsv1 "k8s.io/api/apps/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/dns"
)

// TargetDNS returns the controller that runs a tenant's CoreDNS in a target, for as long as the tenant is present there.
func TargetDNS(image string) engine.Controller {
	return dns.ProbeServerController(image).
		OnlyIf(func(s *engine.Session, _ engine.Key) bool { return placement.Present(s) }).
		WithWatches(
			placement.OnPresence(func(s *engine.Session) { s.Enqueue(dns.Key) }),
			// Pods in a target wait for its DNS.
			dns.Deployments.WatchSuper(func(s *engine.Session, c engine.Change[*appsv1.Deployment]) {
				if !c.Gone && c.Now.Status.AvailableReplicas > 0 {
					resources.EnqueueUnstarted(s)
				}
			}),
		).
		WithReads(resources.Pods.TenantCache())
}
