package kinds

import (
	storagev1 "k8s.io/api/storage/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// Storage holds the kinds that give pods volumes, classes and budgets.
var Storage = []engine.Kind{storageClasses}

var storageClasses = engine.Up[*storagev1.StorageClass]{
	Resource: engine.Resource[*storagev1.StorageClass]{
		GroupVersionResource: storagev1.SchemeGroupVersion.WithResource("storageclasses"), Kind: "StorageClass", Scope: engine.Shared,
	},
	Select: func(t *engine.Tenant, below *storagev1.StorageClass) bool {
		return t.Policy.Classes.Storage.Match(below.Name)
	},
	Fill: func(_ *engine.Tenant, view, below *storagev1.StorageClass) {
		view.Provisioner, view.ReclaimPolicy, view.VolumeBindingMode = below.Provisioner, below.ReclaimPolicy, below.VolumeBindingMode
		view.AllowVolumeExpansion, view.AllowedTopologies = below.AllowVolumeExpansion, below.AllowedTopologies
	},
}.Kind()
