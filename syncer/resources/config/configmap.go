package config

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// ConfigMaps are copied while something that is synced refers to them.
var ConfigMaps = engine.ToSuper[*corev1.ConfigMap]{
	Resource: resources.ConfigMaps,
	Select:   resources.ConfigMaps.IsReferenced,
	Rename:   mapping.Data,
	Fill: func(_ *engine.Session, copied, original *corev1.ConfigMap) error {
		copied.Data, copied.BinaryData, copied.Immutable = original.Data, original.BinaryData, original.Immutable
		return nil
	},
}.Controller()
