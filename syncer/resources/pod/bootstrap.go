package pod

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

var bootstrapKey = engine.Key{Controller: "Bootstrap"}

// Bootstrap keeps a new tenant from being called ready before its controller-manager has made what a first pod needs.
var Bootstrap = engine.Controller{
	Name:     bootstrapKey.Controller,
	Required: []engine.Key{bootstrapKey},
	Watches: []engine.Watch{
		resources.ServiceAccounts.WatchTenant(engine.EnqueueIfNamed[*corev1.ServiceAccount]("default", bootstrapKey)),
		resources.ConfigMaps.WatchTenant(engine.EnqueueIfNamed[*corev1.ConfigMap](mapping.RootCA, bootstrapKey)),
	},
	Reconcile: func(_ context.Context, s *engine.Session, _ engine.Key) error {
		_, account := resources.ServiceAccounts.In(s.Tenant).Get(metav1.NamespaceDefault, "default")
		if _, ca := resources.ConfigMaps.In(s.Tenant).Get(metav1.NamespaceDefault, mapping.RootCA); !account || !ca {
			return fmt.Errorf("%w for the controller-manager to make the default ServiceAccount", engine.ErrWait)
		}
		return nil
	},
}
