package placement

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// A pod's or claim's assigned cluster is written on the tenant's object, so it is known while a target does not answer, and
// across restarts. What was assigned to a Target that no longer exists belongs to the home cluster.

// OfPod returns the assigned cluster of a tenant's pod.
func OfPod(s *engine.Session, pod *corev1.Pod) string {
	if len(s.Clusters().Targets()) == 0 {
		return engine.Home
	}
	if history := targetcluster.PlacementHistoryOf(pod); len(history.Targets) > 0 || pod.Status.StartTime == nil {
		return existing(s, history.AssignedCluster())
	}
	// The pod runs, and someone may have removed its placement history. A cell serves for any node.
	if copied, ok := resources.Pods.In(s.Sessions().Home().Super).Get(s.Namespace(pod.Namespace), pod.Name); ok && translate.IsCopy(copied, pod) {
		return engine.Home
	}
	return OfNode(s, pod.Spec.NodeName)
}

// OwnsPod reports whether the session's cluster is the pod's assigned cluster.
func OwnsPod(s *engine.Session, pod *corev1.Pod) bool { return OfPod(s, pod) == s.TargetName }

// OfClaim returns the assigned cluster of a tenant's claim.
func OfClaim(s *engine.Session, claim *corev1.PersistentVolumeClaim) string {
	return existing(s, claim.Annotations[keys.Target])
}

// OfNode returns the cluster of the node that the tenant knows by that name.
func OfNode(s *engine.Session, name string) string {
	target, _, _ := mapping.TargetOf(name)
	if existing(s, target) == engine.Home || target == name {
		return engine.Home
	}
	if _, home := node.Nodes.In(s.Sessions().Home().Super).Get("", name); home {
		return engine.Home
	}
	return target
}

// existing returns the target if there is one of that name, and otherwise the home cluster.
func existing(s *engine.Session, target string) string {
	if s.Clusters().Target(target) == nil {
		return engine.Home
	}
	return target
}
