package integration

import (
	"bytes"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	podkind "github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod"
)

func TestNoContainerRunsWithoutASecurityFieldThatWasDropped(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	// It stands for an API server whose feature is off.
	settledWebhook(t, s, func(request *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		if !bytes.Contains(request.Object.Raw, []byte(`"readOnlyRootFilesystem":true`)) {
			return admissionv1.AdmissionResponse{Allowed: true}
		}
		list := map[string]string{"": "containers", "ephemeralcontainers": "ephemeralContainers"}[request.SubResource]
		patch := `[{"op":"remove","path":"/spec/` + list + `/0/securityContext/readOnlyRootFilesystem"}]`
		return admissionv1.AdmissionResponse{Allowed: true, Patch: []byte(patch), PatchType: new(admissionv1.PatchTypeJSONPatch)}
	})
	cover := func(resources ...string) {
		change(s.inSuper, s.inTenant.namespace, func(hook *registrationv1.MutatingWebhookConfiguration) {
			hook.Webhooks[0].Rules[0].Resources = resources
		})
	}
	cover("pods", "pods/ephemeralcontainers")
	readOnly := &corev1.SecurityContext{ReadOnlyRootFilesystem: new(true)}
	debugger := []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: "debug", Image: "sh", SecurityContext: readOnly}}}
	s.run(s.pod("plain"), "192.0.2.10")
	s.Eventually(func() ([]corev1.EphemeralContainer, error) {
		probe := await[*corev1.Pod](s.inSuper, "plain")
		probe.Spec.EphemeralContainers = []corev1.EphemeralContainer{*debugger[0].DeepCopy()}
		err := s.inSuper.SubResource("ephemeralcontainers").Update(s.ctx, probe, client.DryRunAll)
		return probe.Spec.EphemeralContainers, err
	}).Should(ConsistOf(HaveField("SecurityContext.ReadOnlyRootFilesystem", BeNil())))

	change(s.inTenant, "plain", func(p *corev1.Pod) { p.Spec.EphemeralContainers = debugger }, "ephemeralcontainers")
	await[*corev1.Pod](s.inTenant, "plain", podCondition(podkind.ChangeRefused, HaveField("Message", ContainSubstring("readOnlyRootFilesystem"))))
	s.Expect(get[*corev1.Pod](s.inSuper, "plain")()).To(HaveField("Spec.EphemeralContainers", BeEmpty()))

	pod := s.pod("strict")
	pod.Spec.Containers[0].SecurityContext = readOnly
	s.inTenant.create(pod)
	await[*corev1.Pod](s.inTenant, "strict", podRefused("spec.containers[main].securityContext.readOnlyRootFilesystem"))
	s.Eventually(absent[*corev1.Pod](s.inSuper, "strict")).Should(BeTrue())
	s.Consistently(absent[*corev1.Pod](s.inSuper, "strict")).Should(BeTrue())

	cover("configmaps")
	s.schedule("strict", "node-1")
	s.Eventually(s.startable("strict")).Should(BeTrue())
	s.Expect(get[*corev1.Pod](s.inSuper, "strict")()).To(HaveField("Spec.Containers", ConsistOf(HaveField("SecurityContext", readOnly))))
}

func TestPodWithASecurityFieldCannotStartBeforeItIsChecked(t *testing.T) {
	s := newSpace(t, hardened)
	pod := s.pod("strict")
	pod.Spec.HostUsers = new(true)
	s.inTenant.create(pod)
	await[*corev1.Pod](s.inSuper, "strict")
	s.Expect(running.stop()).To(Succeed())
	s.schedule("strict", "node-1")
	couldRun, err := s.startable("strict")()
	s.Expect(running.start()).To(Succeed())
	s.Expect(couldRun, err).To(BeFalse())
	s.Eventually(s.startable("strict")).Should(BeTrue())
}

func TestPodOverQuotaCostsTheSuperClusterNoDryRun(t *testing.T) {
	t.Parallel()
	s := newSpace(t, ownTenant(t, infrav1.TenantProfileSpec{Quota: corev1.ResourceList{"count/pods": resource.MustParse("1")}}))
	var requests atomic.Int32
	settledWebhook(t, s, func(request *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		if request.Name == "surplus" {
			requests.Add(1)
		}
		return admissionv1.AdmissionResponse{Allowed: true, Patch: []byte(`[{"op":"add","path":"/metadata/labels/seen","value":"true"}]`), PatchType: new(admissionv1.PatchTypeJSONPatch)}
	})
	s.inTenant.create(s.pod("first"))
	await[*corev1.Pod](s.inSuper, "first")
	s.Eventually(func() map[string]string {
		return change(s.inSuper, "first", func(p *corev1.Pod) { p.Labels["probe"] = p.ResourceVersion }).Labels
	}).Should(HaveKey("seen"))

	pod := s.pod("surplus")
	pod.Spec.HostUsers = new(true)
	s.inTenant.create(pod)
	await[*corev1.Pod](s.inTenant, "surplus", podRefused("exceeded the quota"))
	s.Consistently(requests.Load).Should(BeZero())
}
