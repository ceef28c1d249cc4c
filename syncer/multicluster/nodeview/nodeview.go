// Package nodeview shows a tenant the nodes of several clusters. A target's nodes have its name as a prefix.
package nodeview

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
)

// AtHome returns the controller of the home cluster's nodes. It also marks the nodes of a lost target, which has no session
// that could.
func AtHome(agent node.Agent) engine.Controller {
	return node.Controller(agent).OnlyIf(inOwnCluster).OnSuccess(markIfLost)
}

// InTarget returns the controller of a target's nodes.
func InTarget(agent node.Agent) engine.Controller {
	return node.AdaptingController(agent, prefixed).OnlyIf(inOwnCluster)
}

func inOwnCluster(s *engine.Session, key engine.Key) bool {
	return placement.OfNode(s, key.Name) == s.TargetName
}

// prefixed returns a target's node under the name and labels that the tenant sees. It is cordoned while the target takes no pods.
func prefixed(s *engine.Session, source *corev1.Node) *corev1.Node {
	target, shown := s.Cluster(), source.DeepCopy()
	shown.Name = mapping.Node(target.Name, source.Name)
	metav1.SetMetaDataLabel(&shown.ObjectMeta, keys.Target, target.Name)
	if hostname, ok := source.Labels[corev1.LabelHostname]; ok {
		shown.Labels[corev1.LabelHostname] = mapping.Hostname(target.Name, hostname)
	}
	if target.Draining || target.NotReady != "" {
		node.Cordon(shown)
	}
	return shown
}
