package integration

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
)

// settledWebhook has the super cluster answer, for the space's pods and ConfigMaps, as respond says.
func settledWebhook(t *testing.T, s *space, respond func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse) {
	t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = new(respond(review.Request))
		review.Response.UID = review.Request.UID
		_ = json.NewEncoder(w).Encode(review)
	}))
	hook := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: s.inTenant.named(s.inTenant.namespace), Webhooks: []registrationv1.MutatingWebhook{{
		Name: "test.example.com", SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"}, TimeoutSeconds: new(int32(30)),
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.inSuper.namespace}},
		ClientConfig: registrationv1.WebhookClientConfig{
			URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods", "configmaps"}},
		}},
	}}}
	s.inSuper.create(hook)
	t.Cleanup(func() {
		s.Expect(s.inSuper.Delete(context.Background(), hook)).To(Succeed())
		server.Close()
	})
}

// settledWrites returns the syncer's writes to the super namespace.
func (s *space) settledWrites() []string {
	return slices.DeleteFunc(running.superWrites(), func(write string) bool { return !strings.Contains(write, s.inSuper.namespace) })
}

// settledBarrier returns once the syncer has run a new pod, and so has worked off what was queued before.
func settledBarrier(t *testing.T, in *tenant) {
	t.Helper()
	s := newSpace(t, in)
	s.run(s.pod("barrier"), "192.0.2.99")
}

func TestSettledSystemMakesNoWritesAndRepairsAfterARestart(t *testing.T) {
	s := newSpace(t, hardened)
	settledWebhook(t, s, func(request *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		patch := `[{"op":"add","path":"/metadata/labels/team","value":"theirs"}`
		if request.Kind.Kind == "Pod" {
			patch += `,{"op":"replace","path":"/spec/containers/0/image","value":"mirror/app:1"}`
		}
		return admissionv1.AdmissionResponse{Allowed: true, Patch: []byte(patch + "]"), PatchType: new(admissionv1.PatchTypeJSONPatch)}
	})
	labels := map[string]string{"team": "mine"}
	s.Eventually(func() (map[string]string, error) {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.inSuper.namespace, Name: "probe", Labels: map[string]string{"team": ""}}}
		err := s.inSuper.Create(s.ctx, probe, client.DryRunAll)
		return probe.Labels, err
	}).Should(HaveKeyWithValue("team", "theirs"))

	pod, data := s.podWithToken("web"), &corev1.ConfigMap{ObjectMeta: s.inTenant.named("settings")}
	pod.Labels, data.Labels, pod.Spec.Subdomain = labels, labels, "peers"
	pod.Spec.Containers = s.podReading("web", "settings").Spec.Containers
	s.inTenant.create(data)
	s.run(pod, "192.0.2.10")
	await[*corev1.ConfigMap](s.inSuper, "settings")
	await[*corev1.Secret](s.inSuper, podtranslate.TokenSecret(pod.UID))

	other := newSpace(t, hardened)
	deleted, lost, robbed := other.pod("deleted"), other.podKept("lost"), other.podWithToken("robbed")
	other.run(deleted, "192.0.2.11")
	lostCopy := other.run(lost, "192.0.2.12")
	other.run(robbed, "192.0.2.13")
	token := await[*corev1.Secret](other.inSuper, podtranslate.TokenSecret(robbed.UID))
	original, writes := await[*corev1.Pod](s.inTenant, "web"), s.settledWrites()
	s.Expect(writes).NotTo(ContainElement(HavePrefix(http.MethodPatch + " /api/v1/namespaces/" + s.inSuper.namespace + "/pods")))

	s.Expect(running.stop()).To(Succeed())
	other.inTenant.remove(deleted, client.GracePeriodSeconds(0))
	other.inSuper.remove(lostCopy, client.GracePeriodSeconds(0))
	other.inSuper.remove(token)
	s.Expect(running.start()).To(Succeed())

	await[*corev1.Pod](other.inSuper, "deleted", podTerminating())
	await[*corev1.Pod](other.inTenant, "lost", HaveField("Status.Phase", corev1.PodFailed))
	await[*corev1.Secret](other.inSuper, token.Name)
	settledBarrier(t, hardened)
	s.Consistently(s.settledWrites).Should(Equal(writes))
	s.Expect(get[*corev1.Pod](s.inTenant, "web")()).To(HaveField("ResourceVersion", original.ResourceVersion))
}

func TestSettledTenantLosesNothingWhileItIsCutOff(t *testing.T) {
	s := newSpace(t, trusted)
	s.inTenant.create(&corev1.Secret{ObjectMeta: s.inTenant.named("settings")})
	s.run(s.podReading("web", "settings"), "192.0.2.10")
	await[*corev1.Secret](s.inSuper, "settings")
	writes := s.settledWrites()
	server, err := url.Parse(trusted.server.Config.Host)
	s.Expect(err).NotTo(HaveOccurred())

	running.route(trusted.address, "")
	s.Expect(running.stop()).To(Succeed())
	s.Expect(running.start()).To(Succeed())
	settledBarrier(t, hardened)
	s.Eventually(trusted.ready).Should(HaveField("Status", metav1.ConditionFalse))
	change(s.inSuper, "web", func(p *corev1.Pod) { p.Status.Message = "meanwhile" }, "status")

	running.route(trusted.address, server.Host)
	await[*corev1.Pod](s.inTenant, "web", HaveField("Status.Message", "meanwhile"))
	s.Eventually(trusted.ready).Should(HaveField("Status", metav1.ConditionTrue))
	s.Expect(s.settledWrites()).To(Equal(writes))
}

func TestSettledRefusalThatKeepsChangingIsNotRetriedAtOnce(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	settledWebhook(t, s, func(request *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		return admissionv1.AdmissionResponse{
			Allowed: request.Kind.Kind != "Pod", Result: &metav1.Status{Message: "not in " + request.Namespace + ", ticket " + string(request.UID)},
		}
	})
	s.Eventually(s.inSuper.podAdmitted).Should(MatchError(ContainSubstring("ticket")))
	s.inTenant.create(s.pod("web"))
	inTenantNames := "not in " + s.inTenant.namespace + ", ticket"
	await[*corev1.Pod](s.inTenant, "web", podRefused(inTenantNames))
	s.Expect(s.warnings("web")()).To(HaveEach(ContainSubstring(inTenantNames)))
	// The back-off needs minutes for this many tries.
	s.Consistently(s.warnings("web"), 2*quiet).Should(WithTransform(func(all []string) int { return len(all) }, BeNumerically("<", 16)))
}
