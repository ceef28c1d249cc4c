package pod

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// placementOf returns on which of the super cluster's nodes a pod may run, or whether it runs in a cell.
func (r *reconciler) placementOf(s *engine.Session, original *corev1.Pod) (podtranslate.Placement, error) {
	namespace, ok := engine.Namespaces.In(s.Tenant).Get("", original.Namespace)
	if !ok {
		return podtranslate.Placement{}, fmt.Errorf("%w for the namespace %q", engine.ErrWait, original.Namespace)
	}
	var custom []podtranslate.CustomNode
	for _, view := range node.Customised(s) {
		if source, ok := node.InSuper(s, view.Name); ok && view.Name != names.CellNode {
			custom = append(custom, podtranslate.CustomNode{View: view, Source: source, Taints: node.OwnTaints(view)})
		}
	}
	slices.SortFunc(custom, func(a, b podtranslate.CustomNode) int { return cmp.Compare(a.Source.Name, b.Source.Name) })
	return r.placer.Choose(s, original, namespace.Annotations, custom)
}

// checkNode refuses a pod whose node is not there for the tenant.
func checkNode(s *engine.Session, original *corev1.Pod, placement podtranslate.Placement) error {
	name := original.Spec.NodeName
	if placement.InCell() {
		if _, ok := node.Nodes.In(s.Super).Get("", names.CellNode); !ok {
			return policy.Refuse("the pod is to run in a cell, but the super cluster has no CellClass")
		}
	} else if source, ok := node.InSuper(s, name); name != "" && (!ok || !s.InPool(source)) {
		return policy.Refuse("spec.nodeName: node %q not found", name)
	}
	return nil
}

// AwaitsTenantScheduler reports whether a scheduler in the tenant must bind the pod before it gets a copy. That includes one
// that the tenant runs as a pod. A pod for a cell does not wait for the default scheduler, which may not see the cell node.
func AwaitsTenantScheduler(s *engine.Session, pod *corev1.Pod, placement podtranslate.Placement) bool {
	return pod.Spec.NodeName == "" && s.Policy.SuperScheduler(&pod.Spec) == "" &&
		(s.OwnScheduler && !placement.InCell() || cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName) != corev1.DefaultSchedulerName)
}

// burstDue reports whether a pod has waited for room long enough, and otherwise enqueues it for that time. Waiter is the
// pod that a scheduler has tried: the original or its copy.
func burstDue(s *engine.Session, original, waiter *corev1.Pod) bool {
	left, waiting := podtranslate.BurstsIn(s.Policy, waiter, s.Clock().Now())
	if waiting && left > 0 {
		s.EnqueueAfter(resources.Pods.Key(original.Namespace, original.Name), left)
	}
	return waiting && left <= 0
}

// syncUnscheduled keeps a copy that has no node yet in step with where it may run. It returns the copy, or nil if it was deleted.
func (r *reconciler) syncUnscheduled(ctx context.Context, s *engine.Session, original, copied *corev1.Pod) (*corev1.Pod, error) {
	placement, err := r.placementOf(s, original)
	if err != nil && !engine.Refused(err) {
		return nil, err
	}
	verdict := Stay
	if err == nil {
		verdict = r.placer.OnUnschedulable(s, Pending{Original: original, Placement: placement, Copy: copied})
	}
	if err != nil || verdict == Leave || podtranslate.Sent(copied).Placement != translate.Hash(placement) {
		// The version is a precondition, as the scheduler may be binding it now.
		return nil, resources.Pods.In(s.Super).Delete(ctx, copied, client.Preconditions{ResourceVersion: &copied.ResourceVersion})
	}
	if placement.Bursts && placement.Cell != nil && verdict == Stay && burstDue(s, original, copied) {
		if changed := podtranslate.Burst(copied); !equality.Semantic.DeepEqual(changed, copied) {
			return resources.Pods.In(s.Super).PatchItems(ctx, copied, changed)
		}
	}
	return copied, nil
}
