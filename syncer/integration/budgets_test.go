package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestBudgetIsCopiedAsANumberOfPods(t *testing.T) {
	t.Parallel()
	type budget = *policyv1.PodDisruptionBudget
	s := newSpace(t, hardened)
	original := &policyv1.PodDisruptionBudget{ObjectMeta: s.inTenant.named("web"), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: &metav1.LabelSelector{}, MaxUnavailable: new(intstr.FromInt32(1)),
	}}
	count := func(healthy, desired int32) {
		change(s.inTenant, "web", func(b budget) {
			b.Status = policyv1.PodDisruptionBudgetStatus{
				ObservedGeneration: b.Generation, ExpectedPods: 3, CurrentHealthy: healthy, DesiredHealthy: desired,
			}
		}, "status")
	}
	needs := func(comparator string, pods int) OmegaMatcher {
		return HaveField("Spec.MinAvailable.IntVal", BeNumerically(comparator, pods))
	}
	s.inTenant.create(original)
	first := await[budget](s.inSuper, "web", needs(">", 3), HaveField("Spec.MaxUnavailable", BeNil()))
	count(3, 2)
	settled := await[budget](s.inSuper, "web", needs("==", 2))

	// After an eviction the copy stays as it is, and so lets no second one through.
	count(2, 2)
	s.Consistently(get[budget](s.inSuper, "web")).Should(HaveField("ResourceVersion", settled.ResourceVersion))

	change(s.inTenant, "web", func(b budget) { b.Spec.MaxUnavailable = new(intstr.FromString("0%")) })
	await[budget](s.inSuper, "web", needs(">", 3))
	count(2, 3)
	await[budget](s.inSuper, "web", needs("==", 3), HaveField("UID", first.UID))

	s.inTenant.remove(original)
	s.Eventually(absent[budget](s.inSuper, "web")).Should(BeTrue())
}
