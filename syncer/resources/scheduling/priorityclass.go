package scheduling

import (
	"strings"

	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// PriorityClasses are synced to the tenant without globalDefault: a cluster may have only one, and that choice
// is the tenant's.
var PriorityClasses = engine.ToTenant[*schedulingv1.PriorityClass]{
	Resource: resources.PriorityClasses,
	Select: func(s *engine.Session, source *schedulingv1.PriorityClass) bool {
		// Each API server makes its own system classes, and lets no one delete them.
		return s.Policy.AllowsPriority(source.Name) && !strings.HasPrefix(source.Name, "system-")
	},
	Fill: func(_ *engine.Session, view, source *schedulingv1.PriorityClass) {
		view.Value, view.PreemptionPolicy, view.Description = source.Value, source.PreemptionPolicy, source.Description
	},
}.Controller()
