// Package protection copies spec.lifetime's deletion protection and volume policy to the objects that they cover.
package protection

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Reconciler annotates the Cluster and the NestedCluster.
type Reconciler struct {
	phase.Clients
}

// AnnotateNestedCluster sets the NestedCluster's annotations alone, as a teardown needs.
func (r Reconciler) AnnotateNestedCluster(ctx context.Context, s *scope.Scope) error {
	if s.NestedCluster == nil {
		return nil
	}
	protected := s.ControlPlane.Spec.Lifetime.DeletionProtection && !s.TearingDown()
	// These are one write, so that the syncer knows what to retain when it begins its teardown.
	return r.annotate(ctx, s.NestedCluster, map[string]bool{
		keys.Protected: protected, keys.RetainVolumes: s.Retains(), keys.TearingDown: s.TearingDown() && retained.Uses(s.Cluster, s.ControlPlane),
	})
}

func (r Reconciler) annotate(ctx context.Context, obj client.Object, marks map[string]bool) error {
	return ssa.Annotate(ctx, r.Client, obj, func(annotations map[string]string) {
		for key, wanted := range marks {
			if value, has := annotations[key]; wanted && !has {
				annotations[key] = scope.ByControlPlane
			} else if !wanted && value == scope.ByControlPlane {
				delete(annotations, key)
			}
		}
	})
}

// Reconcile copies spec.lifetime's deletion protection and volume policy to the Cluster and the NestedCluster.
func (r Reconciler) Reconcile(ctx context.Context, s *scope.Scope) error {
	if err := r.annotate(ctx, s.Cluster, map[string]bool{keys.Protected: s.ControlPlane.Spec.Lifetime.DeletionProtection}); err != nil {
		return err
	}
	return r.AnnotateNestedCluster(ctx, s)
}
