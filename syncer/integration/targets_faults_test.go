package integration

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

func targetFailure(s *space, east, _ *target) {
	there := s.in(east)
	dead := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "dead"}, Webhooks: []registrationv1.ValidatingWebhook{{
		Name: "dead.example.com", ClientConfig: registrationv1.WebhookClientConfig{URL: new("https://127.0.0.1:0")},
		SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		Rules: []registrationv1.RuleWithOperations{{Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule: registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}}}},
	}}}
	there.inSuper.create(dead)
	trial := s.pod("trial")
	trial.Namespace = metav1.NamespaceDefault
	s.Eventually(func() error { return east.Create(s.ctx, trial.DeepCopy(), client.DryRunAll) }).ShouldNot(Succeed())
	s.inTenant.create(s.placed("web", "target/east"))
	await[*corev1.Pod](s.inTenant, "web", podWaits(HavePrefix("target/east: it has failed to take the pod")))
	s.inTenant.create(s.pod("free"))
	await[*corev1.Pod](s.inSuper, "free")
	s.sendTo(east, "free", time.Now().Add(-time.Hour))
	await[*corev1.Pod](s.inTenant, "free", podCondition(keys.Placed, HaveField("Message", "target/east, super")))
	there.inSuper.remove(dead)
	await[*corev1.Pod](there.inSuper, "web")
}

func targetHang(t *testing.T, s *space, island *target) {
	there := s.in(island)
	s.inTenant.create(s.placed("first", "target/island"))
	await[*corev1.Pod](there.inSuper, "first")
	settledWebhook(t, there, func(request *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		if request.Name == "held" {
			<-s.ctx.Done()
		}
		return admissionv1.AdmissionResponse{Allowed: !*request.DryRun, Result: &metav1.Status{Message: "in force"}}
	})
	s.Eventually(there.inSuper.podAdmitted).Should(MatchError(ContainSubstring("in force")))
	s.inTenant.create(s.placed("held", "target/island"))
	await[*corev1.Pod](s.inTenant, "held", podWaits(HavePrefix("target/island: it has failed to take the pod")))
}

func targetUnlisted(s *space, _, island *target) {
	s.in(island).run(s.placed("running", "target/island"), "10.7.0.3")
	// It answers each probe, but a broken watch does not come back, and a new link never fills its caches.
	rename := func(from, to string) {
		change(s.in(island).inSuper, targetcluster.Namespace, func(role *rbacv1.ClusterRole) {
			for _, rule := range role.Rules {
				if rule.Resources[0] == from {
					rule.Resources[0] = to
				}
			}
		})
	}
	kubeconfig, err := island.Kubeconfig(s.ctx)
	s.Expect(err).NotTo(HaveOccurred())
	account, err := targetcluster.Connect(kubeconfig, nil)
	s.Expect(err).NotTo(HaveOccurred())
	list := func() error { return account.List(s.ctx, &nodev1.RuntimeClassList{}) }
	rename("runtimeclasses", "nothing")
	s.Eventually(list).Should(Satisfy(apierrors.IsForbidden))
	island.Cut(false)
	island.setGrace(shortGrace)
	unreachable := HaveField("Spec.Taints", ContainElement(HaveField("Effect", corev1.TaintEffectNoExecute)))
	await[*corev1.Node](s.inTenant, "island.node-1", unreachable)
	await[*corev1.Pod](s.inTenant, "running", podCondition(corev1.PodReady, HaveField("Status", corev1.ConditionFalse)))

	rename("nothing", "runtimeclasses")
	s.Eventually(list).Should(Succeed())
	island.renew()
	island.setGrace(longGrace)
	await[*corev1.Node](s.inTenant, "island.node-1", Not(unreachable))
	await[*corev1.Pod](s.inTenant, "running", podCondition(corev1.PodReady, HaveField("Status", corev1.ConditionTrue)))
}

func targetRenewal(s *space, east, _ *target) {
	running := s.in(east).run(s.placed("old", "target/east"), "10.9.0.2")
	// Its tokens die with the account.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: targetcluster.Namespace, Name: targetcluster.ServiceAccount}}
	s.Expect(errors.Join(east.Delete(s.ctx, account), east.Create(s.ctx, account))).To(Succeed())
	east.renew()
	east.Cut(false)
	change(s.inTenant, "old", func(p *corev1.Pod) { p.Labels = map[string]string{"round": "2"} })
	s.in(east).run(s.placed("new", "target/east"), "10.9.0.3")
	await[*corev1.Pod](s.in(east).inSuper, "old", HaveField("UID", running.UID), HaveField("Labels", HaveKey("round")))
}

func targetLoss(s *space, east, island *target) {
	s.in(east).run(s.placed("running", "target/east"), "10.9.0.4")
	waiting := s.placed("waiting", "target/east")
	waiting.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "1", Controller: new(true)}}
	s.inTenant.create(waiting)
	await[*corev1.Pod](s.in(east).inSuper, "waiting")

	east.Cut(true)
	east.setGrace(shortGrace)
	s.in(island).run(s.placed("elsewhere", "target/island"), "10.7.0.2")
	s.run(s.placed("home", "super"), "10.8.0.2")
	await[*corev1.Node](s.inTenant, "east.node-1", HaveField("Spec.Taints", ContainElement(HaveField("Effect", corev1.TaintEffectNoExecute))))
	await[*corev1.Pod](s.inTenant, "running", podCondition(corev1.PodReady, HaveField("Status", corev1.ConditionFalse)))
	await[*corev1.Pod](s.inTenant, "waiting", HaveField("Status.Phase", corev1.PodFailed))
	s.inTenant.create(s.placed("late", "target/east"))
	await[*corev1.Pod](s.inTenant, "late", podRefused("does not answer"))

	east.Cut(false)
	await[*corev1.Pod](s.inTenant, "running", podCondition(corev1.PodReady, HaveField("Status", corev1.ConditionTrue)))
	s.Eventually(absent[*corev1.Pod](s.in(east).inSuper, "waiting")).Should(BeTrue())
	await[*corev1.Pod](s.in(east).inSuper, "late")

	east.home.remove(&infrav1.Target{ObjectMeta: metav1.ObjectMeta{Name: east.name}})
	s.Eventually(absent[*corev1.Pod](s.inTenant, "running")).Should(BeTrue())
	await[*corev1.Pod](s.inTenant, "late", podCondition(keys.Placed, HaveField("Message", HaveSuffix("super"))))
	s.Eventually(absent[*corev1.Node](s.inTenant, "east.node-1")).Should(BeTrue())
	s.Eventually(absent[*nodev1.RuntimeClass](s.inTenant, "gpu")).Should(BeTrue())
	await[*corev1.Pod](s.inTenant, "elsewhere", HaveField("DeletionTimestamp", BeNil()))
}
