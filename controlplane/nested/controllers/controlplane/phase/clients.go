// Package phase holds what the phases of the NestedControlPlane controller are built on.
package phase

import (
	"context"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/async"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Clients are what every phase needs to reach the super cluster and the tenant.
type Clients struct {
	reconciler.Base
	// Tasks runs slow calls in the background.
	Tasks *async.Runner
	// Connect returns a client of a tenant.
	Connect func(*rest.Config, client.Options) (client.Client, error)
}

// SaveStatus writes the status now. A phase calls it to record a step before anything acts on that step.
func (r Clients) SaveStatus(ctx context.Context, s *scope.Scope) error {
	if err := r.PatchStatus(ctx, s.Saved, s.ControlPlane); err != nil {
		return err
	}
	s.Saved = s.ControlPlane.DeepCopy()
	return nil
}

// SetAnnotation sets one of the control plane's annotations, or with no value removes it.
func (r Clients) SetAnnotation(ctx context.Context, s *scope.Scope, key, value string) error {
	next := s.Saved.DeepCopy()
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, key, value)
	if value == "" {
		delete(next.Annotations, key)
	}
	if maps.Equal(next.Annotations, s.Saved.Annotations) {
		return nil
	}
	if err := r.Client.Patch(ctx, next, client.MergeFromWithOptions(s.Saved, client.MergeFromWithOptimisticLock{}), ssa.FieldManager); err != nil {
		return err
	}
	s.ControlPlane.ObjectMeta, s.Saved = *next.ObjectMeta.DeepCopy(), next
	return nil
}

// ServingAuthority returns the name of the Secret of the provider's serving CA.
func (r Clients) ServingAuthority() client.ObjectKey {
	return client.ObjectKey{Namespace: r.OwnNamespace, Name: names.ServingAuthority}
}
