package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
)

func TestEventsOfACopyAreSyncedInTheTenantsNames(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	pod, foreign := s.pod("web"), s.pod("foreign")
	copied := s.run(pod, "192.0.2.10")
	foreign.Namespace = copied.Namespace
	s.inSuper.create(foreign)
	tell := func(name string, about *corev1.Pod, message string) {
		s.inSuper.create(&corev1.Event{
			ObjectMeta: s.inSuper.named(name), Type: corev1.EventTypeWarning, Message: message, Count: 1,
			InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: about.Namespace, Name: about.Name, UID: about.UID},
			Related:        &corev1.ObjectReference{Kind: "Pod", Namespace: "neighbour", Name: "payroll"},
		})
	}
	tell("foreign", foreign, "not the tenant's")
	tell("early", copied, `secret "`+podtranslate.TokenSecret(pod.UID)+`" not found`)
	tell("preempted", copied, "Preempted by neighbour/payroll on node node-1")
	tell("backoff", copied, "Back-off in pod web_"+copied.Namespace+"("+string(copied.UID)+")")

	await[*corev1.Event](s.inTenant, "preempted", HaveField("Related", BeNil()), HaveField("Message", Not(ContainSubstring("neighbour"))))
	await[*corev1.Event](s.inTenant, "backoff", HaveField("InvolvedObject.UID", pod.UID),
		HaveField("Message", "Back-off in pod web_"+pod.Namespace+"("+string(pod.UID)+")"))
	change(s.inSuper, "backoff", func(e *corev1.Event) { e.Count = 2 })
	await[*corev1.Event](s.inTenant, "backoff", HaveField("Count", BeEquivalentTo(2)))
	s.Expect(s.warnings("web")()).To(HaveLen(2))
	s.Expect(s.warnings("foreign")()).To(BeEmpty())

	// An event may wait for longer than its pod lasts.
	s.inSuper.remove(copied, client.GracePeriodSeconds(0))
	s.Eventually(absent[*corev1.Pod](s.inTenant, "web")).Should(BeTrue())
	tell("late", copied, "Stopping container")
	await[*corev1.Event](s.inTenant, "late", HaveField("InvolvedObject.UID", pod.UID))
}
