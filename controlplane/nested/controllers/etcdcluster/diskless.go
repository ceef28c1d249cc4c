package etcdcluster

import (
	"context"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
)

// guardDiskless gives a budget of no disruption to the only member with no disk, if its pod has no PriorityClass. That pod
// can be neither changed nor replaced, and the scheduler preempts against a budget only when nothing else makes room.
func (r *Driver) guardDiskless(ctx context.Context, run *component.Run, c *clusterState) error {
	if !c.Ephemeral {
		return nil
	}
	budget := workload.Budget(run.StatefulSet)
	budget.Name += "-diskless"
	budget.Spec.MaxUnavailable = new(intstr.FromInt32(0))
	if pod := c.pods[0]; pod != nil && c.size() == 1 && pod.Spec.PriorityClassName == "" {
		return r.Apply(ctx, c.etcd, budget)
	}
	return r.Remove(ctx, c.etcd, budget)
}
