// Package storage syncs a tenant's claims to the super cluster, and volumes and storage classes to the tenant.
package storage

import "github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"

// Controllers returns the controllers of claims, volumes and storage classes.
func Controllers() []engine.Controller {
	return []engine.Controller{claims, volumes, storageClasses.Controller()}
}
