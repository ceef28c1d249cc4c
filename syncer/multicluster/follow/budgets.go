package follow

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/budget"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
)

// Budgets syncs PodDisruptionBudgets in any cluster. A target gets those that select a pod there. Each copy asks for fewer
// pods, by the number that are healthy in other clusters.
var Budgets = budget.Controller(placedPods{}).
	WithWatches(placement.OnRemotePods(budget.Resource), resources.Pods.WatchTenant(remoteHealthChanged)).
	WithReads(node.Nodes.SuperCache(), resources.Pods.SuperCache())

// placedPods implements budget.Pods by each pod's assigned cluster.
type placedPods struct{}

func (placedPods) Covers(s *engine.Session, pdb *policyv1.PodDisruptionBudget) bool {
	return placement.Selects(s, pdb.Namespace, pdb.Spec.Selector)
}

func (placedPods) HealthyElsewhere(s *engine.Session, pdb *policyv1.PodDisruptionBudget) (count int32) {
	selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
	if err != nil || len(s.Clusters().Targets()) == 0 {
		return 0
	}
	for _, pod := range resources.Pods.In(s.Tenant).List(pdb.Namespace) {
		if healthy(pod) && !placement.OwnsPod(s, pod) && selector.Matches(labels.Set(pod.Labels)) {
			count++
		}
	}
	return count
}

func remoteHealthChanged(s *engine.Session, c engine.Change[*corev1.Pod]) {
	if len(s.Clusters().Targets()) > 0 && healthy(c.Old) != healthy(c.Now) && !placement.OwnsPod(s, c.Last) {
		budget.Resource.EnqueueAll(s, c.Last.Namespace)
	}
}

func healthy(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && podspec.Ready(pod)
}
