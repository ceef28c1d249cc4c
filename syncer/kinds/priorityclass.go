package kinds

import (
	"strings"

	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// priorityClasses come up without globalDefault: a cluster may have only one, and that choice is the tenant's.
var priorityClasses = engine.ToTenant[*schedulingv1.PriorityClass]{
	Resource: resources.PriorityClasses,
	Select: func(s *engine.Session, below *schedulingv1.PriorityClass) bool {
		// Each API server makes its own system classes, and lets no one delete them.
		return s.Policy.AllowsPriority(below.Name) && !strings.HasPrefix(below.Name, "system-")
	},
	Fill: func(_ *engine.Session, view, below *schedulingv1.PriorityClass) {
		view.Value, view.PreemptionPolicy, view.Description = below.Value, below.PreemptionPolicy, below.Description
	},
}.Controller()
