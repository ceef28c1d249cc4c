package scheduling

import (
	nodev1 "k8s.io/api/node/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// RuntimeClasses are synced to the tenant whole, so that its quotas and scheduler take account of their overhead and
// their nodes.
var RuntimeClasses = engine.ToTenant[*nodev1.RuntimeClass]{
	Resource: resources.RuntimeClasses,
	Select: func(s *engine.Session, source *nodev1.RuntimeClass) bool {
		return s.Policy.Classes.Runtime.Match(source.Name)
	},
	Fill: func(_ *engine.Session, view, source *nodev1.RuntimeClass) {
		view.Handler, view.Overhead, view.Scheduling = source.Handler, source.Overhead, source.Scheduling
	},
}.Controller()
