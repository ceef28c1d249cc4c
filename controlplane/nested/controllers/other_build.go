package controllers

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// scaleFromZero scales up another build's StatefulSet and leaves its template alone. A tenant that slept through an
// upgrade can then wake although something keeps it from moving to this build.
func (r *componentReconciler) scaleFromZero(ctx context.Context, run *componentRun, replicas int32) error {
	set, status := run.StatefulSet, run.component.CommonStatus()
	if !run.otherBuild || *set.Spec.Replicas > 0 || run.component.CommonSpec().Stopped || status.Etcd.Seeding != nil {
		return nil
	}
	before := set.DeepCopy()
	set.Spec.Replicas = &replicas
	return r.Client.Patch(ctx, set, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), ssa.FieldManager)
}
