package kinds

import "github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"

// Storage holds the kinds that give pods volumes, classes and budgets.
var Storage = []engine.Controller{claims, volumes, storageClasses.Controller(), priorityClasses, runtimeClasses, budgets}
