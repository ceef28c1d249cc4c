package kinds

import (
	"slices"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// InTarget holds those of this package's kinds that a branch runs.
var InTarget = slices.Concat(Storage, []engine.Controller{Namespaces, ConfigMaps, Secrets, Events, endpointSlices, ingresses, ingressClasses})
