package integration

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const denial = "not on my cluster"

// deny has the tenant's admission refuse the requests for a resource of the space that meet a condition. It returns,
// once a request that try makes for a pod of its own is refused, a function that lifts the rule.
func (s *space) deny(t *testing.T, resource, condition string, try func(*corev1.Pod) error) (lift func()) {
	t.Helper()
	name := metav1.ObjectMeta{Name: s.inTenant.namespace}
	policy := &registrationv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: registrationv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &registrationv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.inTenant.namespace}},
			ResourceRules: []registrationv1.NamedRuleWithOperations{{RuleWithOperations: registrationv1.RuleWithOperations{
				Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}},
			}}},
		},
		Validations: []registrationv1.Validation{{Expression: "!(" + condition + ")", Message: denial}},
	}}
	binding := &registrationv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: registrationv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name.Name, ValidationActions: []registrationv1.ValidationAction{registrationv1.Deny},
	}}
	probe := s.pod("probe")
	probe.Spec.SchedulerName = "nobody"
	s.inTenant.create(policy, binding, probe)
	s.Eventually(func() error { return try(await[*corev1.Pod](s.inTenant, "probe")) }).Should(MatchError(ContainSubstring(denial)))
	return func() { s.Expect(s.inTenant.Delete(context.Background(), binding)).To(Succeed()) }
}

func TestPodWhoseBindingIsDeniedSaysSoAndDoesNotRun(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	lift := s.deny(t, "pods/binding", "true", s.tryBinding)
	s.inTenant.create(s.podOnce("job"), s.pod("server"))
	for _, name := range []string{"job", "server"} {
		s.schedule(name, "node-1")
		await[*corev1.Pod](s.inTenant, name, podRefused(denial))
		s.Expect(s.warnings(name)()).To(ContainElement(ContainSubstring(denial)))
	}

	first := await[*corev1.Pod](s.inSuper, "server", podTerminating())
	s.inSuper.remove(s.take("server"), client.GracePeriodSeconds(0))
	await[*corev1.Pod](s.inSuper, "server", HaveField("UID", Not(Equal(first.UID))))
	s.schedule("server", "node-1")
	for _, name := range []string{"job", "server"} {
		s.take(name)
		s.Consistently(s.startable(name)).Should(BeFalse(), name)
	}

	lift()
	for _, name := range []string{"job", "server"} {
		s.Eventually(s.startable(name)).Should(BeTrue(), name)
		await[*corev1.Pod](s.inTenant, name, HaveField("Spec.NodeName", "node-1"), Not(podRefused("")), Not(podTerminating()))
	}
}

func TestPodThatNamesAnImpossibleSecretSaysSo(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	pod := s.pod("web")
	pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "other/login"}}
	s.inTenant.create(pod)
	await[*corev1.Pod](s.inTenant, "web", podRefused(`"other/login" cannot be the name of a Secret`))
	s.Expect(s.warnings("web")()).To(ConsistOf(ContainSubstring("other/login")))
}

func TestFailureThatLastsShowsOnEveryKindOfObject(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	settledWebhook(t, s, func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		return admissionv1.AdmissionResponse{Result: &metav1.Status{Code: 500, Reason: metav1.StatusReasonInternalError, Message: "vault.corp is down"}}
	})
	s.Eventually(s.inSuper.podAdmitted).Should(MatchError(ContainSubstring("vault.corp")))
	s.inTenant.create(&corev1.ConfigMap{ObjectMeta: s.inTenant.named("settings")}, s.podReading("web", "settings"))
	for _, name := range []string{"settings", "web"} {
		s.Eventually(s.warnings(name)).Should(ContainElement(ContainSubstring("keeps failing (InternalError)")), name)
		s.Expect(s.warnings(name)()).NotTo(ContainElement(ContainSubstring("vault.corp")))
	}
}
