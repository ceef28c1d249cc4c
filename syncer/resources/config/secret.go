package config

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// Secrets are copied while something that is synced refers to them.
var Secrets = engine.ToSuper[*corev1.Secret]{
	Resource: resources.Secrets,
	Select:   resources.Secrets.IsReferenced,
	Rename:   mapping.Data,
	Fill: func(_ *engine.Session, copied, original *corev1.Secret) error {
		copied.Data, copied.Immutable, copied.Type = original.Data, original.Immutable, secretType(original.Type)
		return nil
	},
}.Controller()

// secretType keeps the types that a kubelet or an ingress controller must recognise. Any other might be acted on: the
// super cluster would fill a service-account-token Secret with a token of its own.
func secretType(original corev1.SecretType) corev1.SecretType {
	switch original {
	case corev1.SecretTypeDockercfg, corev1.SecretTypeDockerConfigJson, corev1.SecretTypeTLS:
		return original
	default:
		return corev1.SecretTypeOpaque
	}
}
