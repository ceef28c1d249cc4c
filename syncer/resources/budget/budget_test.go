package budget

import (
	"testing"

	. "github.com/onsi/gomega"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/service"
)

func TestMinAvailable(t *testing.T) {
	type (
		spec   = policyv1.PodDisruptionBudgetSpec
		status = policyv1.PodDisruptionBudgetStatus
	)
	oneDown := spec{MaxUnavailable: new(intstr.FromInt32(1))}
	current := status{ObservedGeneration: 2, ExpectedPods: 5, DesiredHealthy: 4, CurrentHealthy: 3}
	failed := current
	failed.Conditions = []metav1.Condition{{Type: policyv1.DisruptionAllowedCondition, Reason: policyv1.SyncFailedReason}}
	for name, c := range map[string]struct {
		spec   spec
		status status
		want   int32
	}{
		"a number needs no status": {spec{MinAvailable: new(intstr.FromInt32(2))}, status{}, 2},
		"a percentage":             {spec{MinAvailable: new(intstr.FromString("80%"))}, current, 4},
		"maxUnavailable":           {oneDown, current, 4},
		"every pod may go":         {oneDown, status{ObservedGeneration: 2, ExpectedPods: 1}, 0},
		"a stale status":           {oneDown, status{ObservedGeneration: 1, ExpectedPods: 5, DesiredHealthy: 1}, everyPod},
		"no pods counted yet":      {oneDown, status{ObservedGeneration: 2}, everyPod},
		"no scale found":           {oneDown, failed, everyPod},
	} {
		t.Run(name, func(t *testing.T) {
			budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Generation: 2}, Spec: c.spec, Status: c.status}
			NewWithT(t).Expect(minAvailable(budget)).To(Equal(c.want))
		})
	}
}

func TestBudgetSelectorPicksOnlyTheTenantsPods(t *testing.T) {
	web := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	for name, c := range map[string]struct {
		selector *metav1.LabelSelector
		pod      labels.Set
		want     bool
	}{
		"a match":                  {web, labels.Set{"app": "web", keys.Tenant: "id"}, true},
		"no match":                 {web, labels.Set{"app": "db", keys.Tenant: "id"}, false},
		"a super pod":              {web, labels.Set{"app": "web"}, false},
		"empty picks all":          {&metav1.LabelSelector{}, labels.Set{keys.Tenant: "id"}, true},
		"empty leaves out the DNS": {&metav1.LabelSelector{}, labels.Merge(service.DNSPods(), labels.Set{keys.Tenant: "id"}), false},
		"absent picks none":        {nil, labels.Set{keys.Tenant: "id"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			selector, err := metav1.LabelSelectorAsSelector(budgetSelector("id", c.selector))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(selector.Matches(c.pod)).To(Equal(c.want))
		})
	}
}
