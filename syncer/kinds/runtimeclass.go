package kinds

import (
	nodev1 "k8s.io/api/node/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// runtimeClasses come up whole, so that the tenant's quotas and scheduler reckon with their overhead and their nodes.
var runtimeClasses = engine.ToTenant[*nodev1.RuntimeClass]{
	Resource: resources.RuntimeClasses,
	Select: func(s *engine.Session, below *nodev1.RuntimeClass) bool {
		return s.Policy.Classes.Runtime.Match(below.Name)
	},
	Fill: func(_ *engine.Session, view, below *nodev1.RuntimeClass) {
		view.Handler, view.Overhead, view.Scheduling = below.Handler, below.Overhead, below.Scheduling
	},
}.Controller()
