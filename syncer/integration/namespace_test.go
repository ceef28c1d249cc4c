package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	psa "k8s.io/pod-security-admission/api"
)

func TestNamespaceLabelsDoNotLowerPodSecurity(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	before := await[*corev1.Namespace](s.below, s.below.namespace)
	change(s.above, s.above.namespace, func(n *corev1.Namespace) { n.Labels[psa.EnforceLevelLabel] = "privileged" })
	below := await[*corev1.Namespace](s.below, s.below.namespace, HaveField("Labels", HaveLen(len(before.Labels)+1)))
	s.Expect(below.Labels).To(HaveKeyWithValue(psa.EnforceLevelLabel, "baseline"))

	// What the namespace controller does once the namespace is empty.
	s.above.remove(await[*corev1.Namespace](s.above, s.above.namespace))
	change(s.above, s.above.namespace, func(n *corev1.Namespace) { n.Spec.Finalizers = nil }, "finalize")
	await[*corev1.Namespace](s.below, s.below.namespace, HaveField("Status.Phase", corev1.NamespaceTerminating))
}
