package pod

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

func place(s *engine.Session, original *corev1.Pod) (podtranslate.Placement, error) {
	namespace, ok := engine.Namespaces.In(s.Tenant).Get("", original.Namespace)
	if !ok {
		return podtranslate.Placement{}, fmt.Errorf("%w for the namespace %q", engine.ErrWait, original.Namespace)
	}
	var custom []podtranslate.CustomNode
	for _, view := range node.Customised(s) {
		if below, ok := node.InSuper(s, view.Name); ok && view.Name != names.CellNode {
			if s.InTarget() {
				view = node.Unprefixed(view, below)
			}
			custom = append(custom, podtranslate.CustomNode{View: view, Below: below, Taints: node.OwnTaints(view)})
		}
	}
	if s.InTarget() {
		original = podtranslate.Local{
			Target:   s.TargetName,
			Hostname: func(value string) (string, bool) { return node.Hostname(s, value) },
			Node: func(name string) (string, bool) {
				below, ok := node.InSuper(s, name)
				return ptr.Deref(below, corev1.Node{}).Name, ok
			},
		}.Pod(original)
	}
	slices.SortFunc(custom, func(a, b podtranslate.CustomNode) int { return cmp.Compare(a.View.Name, b.View.Name) })
	return podtranslate.Choose(s.Settings, original, namespace.Annotations, custom, time.Now())
}

// checkNode refuses a pod whose node is not there for the tenant.
func checkNode(s *engine.Session, original *corev1.Pod, placement podtranslate.Placement) error {
	name := original.Spec.NodeName
	if placement.InCell() {
		if _, ok := node.Nodes.In(s.Super).Get("", names.CellNode); !ok {
			return policy.Refuse("the pod is to run in a cell, but the super cluster has no CellClass")
		}
	} else if below, ok := node.InSuper(s, name); name != "" && (!ok || !s.InPool(below)) {
		return policy.Refuse("spec.nodeName: node %q not found", name)
	}
	return nil
}

// awaitsTenantScheduler is also true for a pod that names another scheduler, which the tenant may run as a pod. The
// tenant's own cannot be waited for where it does not see the cell node.
func awaitsTenantScheduler(s *engine.Session, pod *corev1.Pod, placement podtranslate.Placement) bool {
	return pod.Spec.NodeName == "" && s.Policy.SuperScheduler(&pod.Spec) == "" &&
		(s.OwnScheduler && !placement.InCell() || cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName) != corev1.DefaultSchedulerName)
}

// burstDue reports whether a pod has waited for room long enough, and otherwise comes back when it will have.
func burstDue(s *engine.Session, original, waiter *corev1.Pod) bool {
	left, waiting := podtranslate.BurstsIn(s.Policy, waiter, time.Now())
	if waiting && left > 0 {
		s.EnqueueAfter(resources.Pods.Key(original.Namespace, original.Name), left)
	}
	return waiting && left <= 0
}

// followPlacement keeps a copy that has no node yet in step with where it may run. It returns the copy, or nil if it was deleted.
func (r *reconciler) followPlacement(ctx context.Context, s *engine.Session, original, below *corev1.Pod) (*corev1.Pod, error) {
	placement, err := place(s, original)
	if err != nil && !engine.Refused(err) {
		return nil, err
	}
	leave, last := false, true
	if err == nil {
		leave, last = leaves(s, original, below, placement)
	}
	if err != nil || leave || podtranslate.Sent(below).Placement != translate.Hash(placement) {
		// The version is a precondition, as the scheduler may be binding it now.
		return nil, resources.Pods.In(s.Super).Delete(ctx, below, client.Preconditions{ResourceVersion: &below.ResourceVersion})
	}
	if placement.Bursts && placement.Cell != nil && last && burstDue(s, original, below) {
		if changed := podtranslate.Burst(below); !equality.Semantic.DeepEqual(changed, below) {
			return resources.Pods.In(s.Super).PatchItems(ctx, below, changed)
		}
	}
	return below, nil
}
