package nodeview

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// lostTaints are those that Kubernetes gives a node whose kubelet has gone silent.
var lostTaints = []corev1.Taint{
	{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule},
	{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute},
}

// markIfLost does for a lost target's node what the node lifecycle controller would. The target's session undoes that when
// the target answers again.
func markIfLost(ctx context.Context, s *engine.Session, key engine.Key) (err error) {
	if !s.Sessions().Lost(placement.OfNode(s, key.Name)) {
		return nil
	}
	views, now := node.Nodes.In(s.Tenant), metav1.NewTime(s.Clock().Now())
	view, exists := views.Get("", key.Name)
	if !exists || !translate.IsManaged(view) {
		return nil
	}
	changed := view.DeepCopy()
	for _, taint := range lostTaints {
		taint.TimeAdded = &now
		node.AddTaint(changed, taint)
	}
	if !translate.Same(changed, view) {
		if view, err = views.Patch(ctx, view, changed); err != nil {
			return err
		}
	}
	changed = view.DeepCopy()
	for i, c := range view.Status.Conditions {
		if c.Status != corev1.ConditionUnknown {
			changed.Status.Conditions[i] = corev1.NodeCondition{
				Type: c.Type, Status: corev1.ConditionUnknown, LastHeartbeatTime: c.LastHeartbeatTime, LastTransitionTime: now,
				Reason: "NodeStatusUnknown", Message: "The node's target does not answer.",
			}
		}
	}
	if !translate.Same(changed, view) {
		_, err = views.Patch(ctx, view, changed, "status")
	}
	return err
}
