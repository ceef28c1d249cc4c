package placement

import (
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/peeraddresses"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/dns"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/storage"
)

// Placer makes the controllers of pods and storage, with the placement that suits the home cluster or a target.
type Placer struct {
	helperImage string
	pods        podPlacer
}

// New returns a Placer for all tenants. The helper image is the syncer's own.
func New(helperImage string) *Placer {
	return &Placer{helperImage: helperImage, pods: podPlacer{spreader: newSpreader()}}
}

// HomeControllers returns the controllers for the home cluster. Sessions may share them.
func (p *Placer) HomeControllers() []engine.Controller {
	// Pods in a target wait until the peer addresses list that target.
	pods := p.podController(p.pods).WithWatches(peeraddresses.OnChange(func(s *engine.Session) {
		if s.InTarget() {
			resources.EnqueueUnstarted(s)
		}
	}))
	return append([]engine.Controller{pods, unreachablePods}, storage.Controllers(claimPlacer{})...)
}

// TargetControllers returns the controllers for a target. Sessions may share them.
func (p *Placer) TargetControllers() []engine.Controller {
	pods := p.podController(targetPodPlacer{p.pods}).WithReads(dns.Deployments.SuperCache())
	return append([]engine.Controller{pods, serviceLinks, evictions}, storage.Controllers(targetClaimPlacer{})...)
}

// podController adds to the pod controller what placement reads and watches in every cluster. The claims' placement reads
// no cache beyond these and the storage controllers' own.
func (p *Placer) podController(placer pod.Placer) engine.Controller {
	return pod.Controller(p.helperImage, placer).WithReads(
		resources.StorageClasses.TenantCache(), resources.StorageClasses.SuperCache(),
		resources.Claims.SuperCache(), resources.RuntimeClasses.SuperCache(),
	).WithWatches(resources.Pods.WatchSuper(enqueueSuccessor))
}
