package kinds

import "github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"

// Storage holds the kinds that give pods volumes, classes and budgets.
var Storage = []engine.Kind{claims, volumes, storageClasses.Kind(), priorityClasses, runtimeClasses, budgets}
