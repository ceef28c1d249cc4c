package kinds

import "github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"

// Storage holds the kinds that give pods classes and budgets.
var Storage = []engine.Controller{priorityClasses, runtimeClasses, budgets}
