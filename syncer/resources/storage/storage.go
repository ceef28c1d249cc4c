// Package storage copies a tenant's claims to the super cluster, which binds them, and syncs their volumes and the storage
// classes to the tenant.
//
// Start at claim.go and volume.go. Whatever can destroy data asks the API servers, never the caches alone, and then calls
// [engine.Session.VerifyRemoval].
package storage

import (
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

type reconciler struct{ placer Placer }

// Controllers returns the controllers of claims, volumes and storage classes.
func Controllers(placer Placer) []engine.Controller {
	r := reconciler{placer}
	return []engine.Controller{r.claimController(), r.volumeController(), storageClasses.Controller()}
}
