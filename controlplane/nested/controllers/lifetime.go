package controllers

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// byControlPlane is the value of the annotations that spec.lifetime sets. With any other they are someone else's.
const byControlPlane = "spec.lifetime"

// ending reports whether the control plane is to be torn down.
func (s *scope) ending() bool { return retained.Ending(s.cp, s.cluster) }

// recorded reports whether a DeletedTenantRecord has taken over the data.
func (s *scope) recorded() bool { return metav1.HasAnnotation(s.cp.ObjectMeta, keys.Recorded) }

// retains reports whether the keys and etcd's claims are to stay in the namespace. That is so only where no record keeps
// them, as for a Cluster that has no NestedCluster.
func (s *scope) retains() bool {
	return (s.cp.Spec.Lifetime.Volumes == v1alpha1.RetainPolicy || s.inherited) && !s.recorded()
}

// hasEarlierData reports whether etcd may hold what another control plane wrote.
func (s *scope) hasEarlierData() bool {
	return s.retains() || (s.nestedCluster != nil && s.nestedCluster.Status.TenantIDClaim.Phase == infrav1.TenantIDAccepted)
}

func (r *controlPlaneReconciler) annotateNestedCluster(ctx context.Context, s *scope) error {
	if s.nestedCluster == nil {
		return nil
	}
	protected := s.cp.Spec.Lifetime.DeletionProtection && !s.ending()
	return r.mark(ctx, s.nestedCluster, map[string]bool{keys.Protected: protected, keys.RetainVolumes: s.retains()})
}

func (r *controlPlaneReconciler) mark(ctx context.Context, obj client.Object, marks map[string]bool) error {
	return ssa.Annotate(ctx, r.Client, obj, func(annotations map[string]string) {
		for key, wanted := range marks {
			if value, has := annotations[key]; wanted && !has {
				annotations[key] = byControlPlane
			} else if !wanted && value == byControlPlane {
				delete(annotations, key)
			}
		}
	})
}

// protect copies spec.lifetime's deletion protection and volume policy to the Cluster and the NestedCluster.
func (r *controlPlaneReconciler) protect(ctx context.Context, s *scope) error {
	if err := r.mark(ctx, s.cluster, map[string]bool{keys.Protected: s.cp.Spec.Lifetime.DeletionProtection}); err != nil {
		return err
	}
	return r.annotateNestedCluster(ctx, s)
}
