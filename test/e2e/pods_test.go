//go:build e2e

package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// events returns a function for Eventually that lists the events about an object, by its UID.
func (s *space) events(about client.Object) func() ([]corev1.Event, error) {
	return func() ([]corev1.Event, error) {
		var list corev1.EventList
		err := s.List(s.ctx, &list, client.InNamespace(s.namespace), client.MatchingFields{"involvedObject.uid": string(about.GetUID())})
		return list.Items, err
	}
}

func TestStatusNodesAndEventsComeUp(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	pod := s.start(s.pod("job", busybox, ""))
	inSuper, err := read(s.ctx, super, &corev1.Pod{ObjectMeta: s.copyMeta("job")})()
	s.Expect(err).NotTo(HaveOccurred())

	s.Expect(pod.Spec.NodeName).To(Equal(inSuper.Spec.NodeName))
	s.Expect(pod.Status.Phase).To(Equal(corev1.PodRunning))
	s.Expect(pod.Status.PodIP).To(And(Not(BeEmpty()), Equal(inSuper.Status.PodIP)))
	s.Expect(pod.Status.ContainerStatuses).To(ConsistOf(HaveField("ContainerID", inSuper.Status.ContainerStatuses[0].ContainerID)))

	s.Eventually(read(s.ctx, s, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: pod.Spec.NodeName}})).Should(And(
		haveCondition("Ready", "True"),
		HaveField("Status.Capacity", HaveKey(corev1.ResourceCPU)),
		HaveField("Status.Addresses", ContainElements(
			corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: inSuper.Status.HostIP},
			And(HaveField("Type", corev1.NodeInternalDNS), HaveField("Address", HavePrefix(names.VNAgent+"."))),
		)),
	))

	s.Eventually(s.events(pod)).Should(ContainElements(HaveField("Reason", "Scheduled"), HaveField("Reason", "Started")))
	s.Expect(s.events(pod)()).NotTo(ContainElement(HaveField("Message", ContainSubstring(inSuper.Namespace))))

	failing := s.pod("failing", busybox, "exit 3")
	failing.Spec.RestartPolicy = corev1.RestartPolicyNever
	s.create(failing)
	s.Eventually(read(s.ctx, s, failing)).Should(HaveField("Status.Phase", corev1.PodFailed))
	s.Expect(failing.Status.ContainerStatuses).To(ConsistOf(HaveField("State.Terminated.ExitCode", BeEquivalentTo(3))))
}

func TestTheDefaultProfileRefusesAPrivilegedPod(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	pod := s.pod("privileged", busybox, "")
	pod.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	s.create(pod)

	saysWhy := HaveField("Message", ContainSubstring("violates PodSecurity"))
	s.Eventually(read(s.ctx, s, pod)).Should(haveCondition("PodScheduled", "False", saysWhy))
	s.Eventually(s.events(pod)).Should(ContainElement(And(HaveField("Type", corev1.EventTypeWarning), saysWhy)))
	s.Expect(read(s.ctx, s, pod)()).To(HaveField("Status.Phase", corev1.PodPending))
	_, err := read(s.ctx, super, &corev1.Pod{ObjectMeta: s.copyMeta("privileged")})()
	s.Expect(err).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
}
