// Package budget copies a tenant's PodDisruptionBudgets, so that they hold when a node of the super cluster is drained.
package budget

import (
	"math"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// everyPod is a minAvailable that lets no running pod be evicted.
const everyPod = math.MaxInt32

// Resource is a tenant's PodDisruptionBudgets and their copies.
var Resource = engine.Resource[*policyv1.PodDisruptionBudget]{
	GroupVersionResource: policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"), Kind: "PodDisruptionBudget",
}

// Pods tells the controller where a budget's pods run.
type Pods interface {
	// Covers reports whether the budget may apply to a pod in the session's cluster.
	Covers(*engine.Session, *policyv1.PodDisruptionBudget) bool
	// HealthyElsewhere counts the budget's healthy pods that the session's cluster cannot see.
	HealthyElsewhere(*engine.Session, *policyv1.PodDisruptionBudget) int32
}

// Controller returns the controller that copies budgets. Each side's disruption controller keeps its own status.
func Controller(pods Pods) engine.Controller {
	return engine.ToSuper[*policyv1.PodDisruptionBudget]{
		Resource: Resource,
		Select:   pods.Covers,
		Fill: func(s *engine.Session, copied, original *policyv1.PodDisruptionBudget) error {
			copied.Spec = policyv1.PodDisruptionBudgetSpec{
				Selector:                   budgetSelector(s.ID, original.Spec.Selector),
				MinAvailable:               new(intstr.FromInt32(max(minAvailable(original)-pods.HealthyElsewhere(s, original), 0))),
				UnhealthyPodEvictionPolicy: original.Spec.UnhealthyPodEvictionPolicy,
			}
			return s.Policy.CheckSelector("spec.selector", original.Spec.Selector)
		},
	}.Controller()
}

// minAvailable returns the budget as a number of pods, since no copy has a controller with a scale. The number does not
// depend on how many pods are healthy, so the super cluster counts each eviction against it without the syncer's help.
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

// budgetSelector narrows a selector to the tenant's own pods, less those that have held up a drain for too long. The
// tenant's CoreDNS would otherwise count as one of its pods.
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
