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
	before := await[*corev1.Namespace](s.inSuper, s.inSuper.namespace)
	change(s.inTenant, s.inTenant.namespace, func(n *corev1.Namespace) { n.Labels[psa.EnforceLevelLabel] = "privileged" })
	copied := await[*corev1.Namespace](s.inSuper, s.inSuper.namespace, HaveField("Labels", HaveLen(len(before.Labels)+1)))
	s.Expect(copied.Labels).To(HaveKeyWithValue(psa.EnforceLevelLabel, "baseline"))

	// What the namespace controller does once the namespace is empty.
	s.inTenant.remove(await[*corev1.Namespace](s.inTenant, s.inTenant.namespace))
	change(s.inTenant, s.inTenant.namespace, func(n *corev1.Namespace) { n.Spec.Finalizers = nil }, "finalize")
	await[*corev1.Namespace](s.inSuper, s.inSuper.namespace, HaveField("Status.Phase", corev1.NamespaceTerminating))
}
