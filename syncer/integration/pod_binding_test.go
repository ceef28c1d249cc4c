package integration

import (
	"context"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	podkind "github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod"
)

// tryBinding asks whether the tenant would bind a pod.
func (s *space) tryBinding(pod *corev1.Pod) error {
	binding := &corev1.Binding{ObjectMeta: s.inTenant.named(pod.Name), Target: corev1.ObjectReference{Name: "node-1"}}
	return s.inTenant.SubResource("binding").Create(s.ctx, pod, binding, client.DryRunAll)
}

func (s *space) bindingWebhook(server registrationv1.WebhookClientConfig) *registrationv1.ValidatingWebhookConfiguration {
	return &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: s.inTenant.namespace}, Webhooks: []registrationv1.ValidatingWebhook{{
		Name: "down.example.com", SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.inTenant.namespace}},
		ClientConfig:      server, TimeoutSeconds: new(int32(30)),
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/binding"}},
		}},
	}}}
}

func TestPodIsStoppedWhileTheWebhookForItsBindingHangs(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	var hangs atomic.Bool
	ctx, answer := context.WithCancel(s.ctx)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if hangs.Load() {
			<-ctx.Done()
		}
		w.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()
	defer answer()
	pod := s.pod("server")
	hook := s.bindingWebhook(registrationv1.WebhookClientConfig{
		URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	})
	s.inTenant.create(hook, pod)
	defer s.inTenant.remove(hook)
	s.Eventually(func() error { return s.tryBinding(pod.DeepCopy()) }).Should(MatchError(ContainSubstring("down.example.com")))

	hangs.Store(true)
	s.schedule("server", "node-1")
	await[*corev1.Pod](s.inTenant, "server", podRefused("gave no answer"))
	await[*corev1.Pod](s.inSuper, "server", podTerminating())
}

func TestPodDoesNotRunWhileTheWebhookForItsBindingIsDown(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	// The API server does not trust its certificate.
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	hook := s.bindingWebhook(registrationv1.WebhookClientConfig{URL: &server.URL})
	pod := s.pod("server")
	s.inTenant.create(hook, pod)
	s.Eventually(func() error { return s.tryBinding(pod.DeepCopy()) }).Should(MatchError(ContainSubstring("down.example.com")))
	change(s.inTenant, "server", func(p *corev1.Pod) { p.Labels = map[string]string{"changed": "true"} })
	await[*corev1.Pod](s.inSuper, "server", HaveField("Labels", HaveKey("changed")))

	s.schedule("server", "node-1")
	await[*corev1.Pod](s.inTenant, "server", podRefused("down.example.com"))
	first := await[*corev1.Pod](s.inSuper, "server", podTerminating())
	s.inSuper.remove(s.take("server"), client.GracePeriodSeconds(0))
	await[*corev1.Pod](s.inSuper, "server", HaveField("UID", Not(Equal(first.UID))))
	s.schedule("server", "node-1")
	s.Consistently(s.startable("server")).Should(BeFalse())

	s.inTenant.remove(hook)
	s.Eventually(s.startable("server")).Should(BeTrue())
	await[*corev1.Pod](s.inTenant, "server", HaveField("Spec.NodeName", "node-1"), Not(podTerminating()))
}

func TestCopiesFromTheLastReleaseRunOn(t *testing.T) {
	s := newSpace(t, hardened)
	s.deny(t, "pods/binding", "object.metadata.name != 'strict'", s.tryBinding)
	strict := s.pod("strict")
	strict.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{ReadOnlyRootFilesystem: new(true)}
	s.inTenant.create(s.podOnce("job"), s.pod("server"), strict)
	var copies []*corev1.Pod
	for _, name := range []string{"job", "server", "strict"} {
		copies = append(copies, await[*corev1.Pod](s.inSuper, name))
	}

	s.Expect(running.stop()).To(Succeed())
	for i, made := range copies {
		s.inSuper.remove(made, client.GracePeriodSeconds(0))
		old := made.DeepCopy()
		old.UID, old.ResourceVersion, old.Spec.NodeName = "", "", "node-1"
		delete(old.Annotations, keys.StopIfUnbound)
		old.Spec.Volumes = slices.DeleteFunc(old.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mapping.Own("start") })
		old.Spec.Containers[0].VolumeMounts, old.Spec.Containers[0].SecurityContext = nil, nil
		s.inSuper.create(old)
		copies[i] = s.take(old.Name)
	}
	s.Expect(running.start()).To(Succeed())

	await[*corev1.Pod](s.inTenant, "job", podRefused(denial))
	await[*corev1.Pod](s.inTenant, "server", podRefused(denial))
	await[*corev1.Pod](s.inTenant, "strict", podCondition(podkind.FieldsDropped))
	for _, old := range copies {
		s.Consistently(get[*corev1.Pod](s.inSuper, old.Name)).Should(HaveField("ResourceVersion", old.ResourceVersion), old.Name)
	}
}

func TestPodThatLosesItsClaimBeforeItsBindingWaitsForANewOne(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	s.storageClass()
	claim := s.claim("data")
	s.inTenant.create(claim, s.podWithClaim("db", "data"))
	first := await[*corev1.Pod](s.inSuper, "db")
	// The tenant's controllers let go of a claim that no bound pod uses.
	s.inTenant.remove(claim)

	s.schedule("db", "node-1")
	s.Expect(await[*corev1.Pod](s.inTenant, "db", podRefused(`"data"`)).Spec.NodeName).To(BeEmpty())
	s.inSuper.remove(await[*corev1.Pod](s.inSuper, "db", podTerminating()), client.GracePeriodSeconds(0))
	s.inTenant.create(s.claim("data"))
	await[*corev1.Pod](s.inSuper, "db", HaveField("UID", Not(Equal(first.UID))))
	s.schedule("db", "node-1")
	await[*corev1.Pod](s.inTenant, "db", HaveField("Spec.NodeName", "node-1"))
}
