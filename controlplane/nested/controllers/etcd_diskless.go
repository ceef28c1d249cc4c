package controllers

import (
	"context"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
)

// guardDiskless gives a budget of no disruption to the only member with no disk, if its pod has no PriorityClass. That pod
// can be neither changed nor replaced, and the scheduler preempts against a budget only when nothing else makes room.
func (r *componentReconciler) guardDiskless(ctx context.Context, run *componentRun, v *etcdState) error {
	if !v.Ephemeral {
		return nil
	}
	budget := workload.Budget(run.StatefulSet)
	budget.Name += "-diskless"
	budget.Spec.MaxUnavailable = new(intstr.FromInt32(0))
	if pod := v.pods[0]; pod != nil && v.size() == 1 && pod.Spec.PriorityClassName == "" {
		return r.Apply(ctx, v.etcd, budget)
	}
	return r.Remove(ctx, v.etcd, budget)
}
