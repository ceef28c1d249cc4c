package placement

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod"
)

const unreachableName = "UnreachablePod"

// unreachablePods runs in the home cluster, and updates the status of pods whose target does not answer. A change to a
// target resyncs the session, which enqueues them.
var unreachablePods = engine.Controller{
	Name:    unreachableName,
	Subject: func(key engine.Key) engine.Key { return resources.Pods.Key(key.Namespace, key.Name) },
	Reads:   []engine.CacheRef{node.Nodes.SuperCache()},
	Watches: []engine.Watch{
		resources.Pods.WatchTenant(func(s *engine.Session, c engine.Change[*corev1.Pod]) {
			if !c.Gone && !OwnsPod(s, c.Now) {
				s.Enqueue(engine.Key{Controller: unreachableName, Namespace: c.Now.Namespace, Name: c.Now.Name})
			}
		}),
		resources.Pods.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Pod]) {
			if c.Gone && len(s.Clusters().Targets()) > 0 {
				s.Enqueue(engine.Key{Controller: unreachableName, Namespace: c.Old.Annotations[keys.Namespace], Name: c.Old.Name})
			}
		}),
	},
	Reconcile: func(ctx context.Context, s *engine.Session, key engine.Key) error {
		original, ok := resources.Pods.In(s.Tenant).Get(key.Namespace, key.Name)
		if !ok {
			return nil
		}
		if copied, exists := resources.Pods.In(s.Super).Get(s.Namespace(key.Namespace), key.Name); exists {
			if _, _, ours := s.Original(copied); ours {
				return nil // The pod controller first adopts the pod, or deletes the copy.
			}
		}
		return showUnreachable(ctx, s, original)
	},
}

// showUnreachable never moves a pod, because it may be running in its target. Once the target is lost the pod is marked
// as not ready, and the tenant evicts it as from any lost node.
func showUnreachable(ctx context.Context, s *engine.Session, original *corev1.Pod) error {
	target := s.Clusters().Target(OfPod(s, original))
	if target == nil || target.Link != nil && !s.Sessions().Lost(target.Name) || podspec.Finished(original) {
		return nil
	}
	changed, message := original.DeepCopy(), fmt.Sprintf("The target %q does not answer", target.Name)
	owner := metav1.GetControllerOf(original)
	switch {
	case !target.Lost && original.Spec.NodeName != "":
		return nil
	// No eviction reaches a pod that has no node. Only a StatefulSet promises that a replacement never runs beside it.
	case target.Lost && original.Spec.NodeName == "" && owner != nil && owner.Kind != "StatefulSet":
		reason := pod.LostCondition()
		changed.Status.Phase, changed.Status.Message, reason.Message = corev1.PodFailed, message, message
		pod.SetCondition(&changed.Status, reason)
	case original.Spec.NodeName == "":
		return showUnscheduled(ctx, s, original, message)
	case podspec.Ready(original):
		pod.SetCondition(&changed.Status, corev1.PodCondition{
			Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now(), Reason: "NodeNotReady", Message: message,
		})
	default:
		return nil
	}
	return patchPodStatus(ctx, s, original, changed)
}
