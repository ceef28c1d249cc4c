package integration

import (
	"errors"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/remote"
)

func targetFailure(s *space, east, _ *target) {
	there := s.in(east)
	dead := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "dead"}, Webhooks: []admissionv1.ValidatingWebhook{{
		Name: "dead.example.com", ClientConfig: admissionv1.WebhookClientConfig{URL: new("https://127.0.0.1:0")},
		SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		Rules: []admissionv1.RuleWithOperations{{Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule: admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}}}},
	}}}
	there.below.create(dead)
	trial := s.pod("trial")
	trial.Namespace = metav1.NamespaceDefault
	s.Eventually(func() error { return east.Create(s.ctx, trial.DeepCopy(), client.DryRunAll) }).ShouldNot(Succeed())
	s.above.create(s.placed("web", "target/east"))
	await[*corev1.Pod](s.above, "web", podCondition(corev1.PodScheduled, HaveField("Message", HavePrefix("target/east: it has failed to take the pod"))))
	there.below.remove(dead)
	await[*corev1.Pod](there.below, "web")
}

func targetRenewal(s *space, east, _ *target) {
	running := s.in(east).run(s.placed("old", "target/east"), "10.9.0.2")
	// Its tokens die with the account.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: remote.Namespace, Name: remote.Account}}
	s.Expect(errors.Join(east.Delete(s.ctx, account), east.Create(s.ctx, account))).To(Succeed())
	east.renew()
	east.Cut(false)
	change(s.above, "old", func(p *corev1.Pod) { p.Labels = map[string]string{"round": "2"} })
	s.in(east).run(s.placed("new", "target/east"), "10.9.0.3")
	await[*corev1.Pod](s.in(east).below, "old", HaveField("UID", running.UID), HaveField("Labels", HaveKey("round")))
}

func targetLoss(s *space, east, island *target) {
	s.in(east).run(s.placed("running", "target/east"), "10.9.0.4")
	waiting := s.placed("waiting", "target/east")
	waiting.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "1", Controller: new(true)}}
	s.above.create(waiting)
	await[*corev1.Pod](s.in(east).below, "waiting")

	east.Cut(true)
	s.in(island).run(s.placed("elsewhere", "target/island"), "10.7.0.2")
	s.run(s.placed("home", "super"), "10.8.0.2")
	await[*corev1.Node](s.above, "east.node-1", HaveField("Spec.Taints", ContainElement(HaveField("Effect", corev1.TaintEffectNoExecute))))
	await[*corev1.Pod](s.above, "running", podCondition(corev1.PodReady, HaveField("Status", corev1.ConditionFalse)))
	await[*corev1.Pod](s.above, "waiting", HaveField("Status.Phase", corev1.PodFailed))
	s.above.create(s.placed("late", "target/east"))
	await[*corev1.Pod](s.above, "late", podRefused("does not answer"))

	east.Cut(false)
	await[*corev1.Pod](s.above, "running", podCondition(corev1.PodReady, HaveField("Status", corev1.ConditionTrue)))
	s.Eventually(absent[*corev1.Pod](s.in(east).below, "waiting")).Should(BeTrue())
	await[*corev1.Pod](s.in(east).below, "late")

	east.home.remove(&infrav1.Target{ObjectMeta: metav1.ObjectMeta{Name: east.name}})
	s.Eventually(absent[*corev1.Pod](s.above, "running")).Should(BeTrue())
	await[*corev1.Pod](s.above, "late", podCondition(keys.Placed, HaveField("Message", HaveSuffix("super"))))
	s.Eventually(absent[*corev1.Node](s.above, "east.node-1")).Should(BeTrue())
	s.Eventually(absent[*nodev1.RuntimeClass](s.above, "gpu")).Should(BeTrue())
	await[*corev1.Pod](s.above, "elsewhere", HaveField("DeletionTimestamp", BeNil()))
}
