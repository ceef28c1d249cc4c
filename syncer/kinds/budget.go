package kinds

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
)

// everyPod is a minAvailable that lets no running pod be evicted.
const everyPod = math.MaxInt32

var budgetResource = engine.Resource[*policyv1.PodDisruptionBudget]{
	GroupVersionResource: policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"), Kind: "PodDisruptionBudget",
}

// budgets go down, so that they hold when a super node is drained. Each side's controller keeps its own status.
var budgets = engine.ToSuper[*policyv1.PodDisruptionBudget]{
	Resource: budgetResource,
	Select: func(s *engine.Session, budget *policyv1.PodDisruptionBudget) bool {
		return placement.Selects(s, budget.Namespace, budget.Spec.Selector)
	},
	Reads: []engine.CacheRef{node.Nodes.SuperCache(), resources.Pods.SuperCache()},
	Watches: []engine.Watch{placement.OnGuests(budgetResource), resources.Pods.WatchTenant(func(s *engine.Session, c engine.Change[*corev1.Pod]) {
		if len(s.Clusters().Targets()) > 0 && healthy(c.Old) != healthy(c.Now) && !placement.Holds(s, c.Last) {
			budgetResource.EnqueueAll(s, c.Last.Namespace)
		}
	})},
	Fill: func(s *engine.Session, below, original *policyv1.PodDisruptionBudget) error {
		below.Spec = policyv1.PodDisruptionBudgetSpec{
			Selector:                   budgetSelector(s.ID, original.Spec.Selector),
			MinAvailable:               new(intstr.FromInt32(max(minAvailable(original)-healthyElsewhere(s, original), 0))),
			UnhealthyPodEvictionPolicy: original.Spec.UnhealthyPodEvictionPolicy,
		}
		return s.Policy.CheckSelector("spec.selector", original.Spec.Selector)
	},
}.Controller()

// minAvailable returns the budget as a number of pods, since no copy has a controller with a scale. The number does not
// depend on how many pods are healthy, so the super cluster counts each eviction against it with no help from us.
func minAvailable(budget *policyv1.PodDisruptionBudget) int32 {
	if least := budget.Spec.MinAvailable; least != nil && least.Type == intstr.Int {
		return least.IntVal
	}
	status := budget.Status
	allowed := meta.FindStatusCondition(status.Conditions, policyv1.DisruptionAllowedCondition)
	failed := allowed != nil && allowed.Reason == policyv1.SyncFailedReason
	// In these states desiredHealthy means nothing, and a plain cluster allows no eviction.
	if failed || status.ObservedGeneration != budget.Generation || status.ExpectedPods <= 0 {
		return everyPod
	}
	return status.DesiredHealthy
}

// healthyElsewhere counts the budget's pods that the cluster below cannot see.
func healthyElsewhere(s *engine.Session, budget *policyv1.PodDisruptionBudget) (count int32) {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil || len(s.Clusters().Targets()) == 0 {
		return 0
	}
	for _, pod := range resources.Pods.In(s.Tenant).List(budget.Namespace) {
		if healthy(pod) && !placement.Holds(s, pod) && selector.Matches(labels.Set(pod.Labels)) {
			count++
		}
	}
	return count
}

func healthy(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && podspec.Ready(pod)
}

// budgetSelector narrows a selector to the tenant's own pods, less those that have held up a drain for too long. Its DNS
// would otherwise count as one of them.
func budgetSelector(tenantID string, original *metav1.LabelSelector) *metav1.LabelSelector {
	if original == nil {
		return nil
	}
	selector := original.DeepCopy()
	selector.MatchExpressions = append(selector.MatchExpressions,
		metav1.LabelSelectorRequirement{Key: keys.Tenant, Operator: metav1.LabelSelectorOpIn, Values: []string{tenantID}},
		metav1.LabelSelectorRequirement{Key: keys.Component, Operator: metav1.LabelSelectorOpDoesNotExist},
		metav1.LabelSelectorRequirement{Key: keys.Overdue, Operator: metav1.LabelSelectorOpDoesNotExist},
	)
	return selector
}
