// Package placement says which cluster holds a tenant's pod, claim or node: a target, by its name, or as "" the home cluster.
//
// Only the holder makes a copy, and only the holder passes an object on, once its own copy is gone. That is written on
// the tenant's object, so it holds while a target is away and across restarts. What a target held falls to the home
// cluster when the Target is gone.
package placement

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// OfPod returns the holder of a tenant's pod.
func OfPod(s *engine.Session, pod *corev1.Pod) string {
	if len(s.Clusters().Targets()) == 0 {
		return ""
	}
	if trail := targetcluster.PlacementHistoryOf(pod); len(trail.Targets) > 0 || pod.Status.StartTime == nil {
		return existing(s, trail.AssignedCluster())
	}
	// It runs, and someone may have removed its trail. A cell serves for any node.
	if below, ok := resources.Pods.In(s.Sessions().Home().Super).Get(s.Namespace(pod.Namespace), pod.Name); ok && translate.IsCopy(below, pod) {
		return ""
	}
	return OfNode(s, pod.Spec.NodeName)
}

// Holds reports whether the session's cluster is the pod's holder.
func Holds(s *engine.Session, pod *corev1.Pod) bool { return OfPod(s, pod) == s.TargetName }

// OfNode returns the cluster of the node that the tenant knows by that name.
func OfNode(s *engine.Session, name string) string {
	target, _, _ := mapping.TargetOf(name)
	if existing(s, target) == "" || target == name {
		return ""
	}
	if _, home := node.Nodes.In(s.Sessions().Home().Super).Get("", name); home {
		return ""
	}
	return target
}

func existing(s *engine.Session, target string) string {
	if s.Clusters().Target(target) == nil {
		return ""
	}
	return target
}
