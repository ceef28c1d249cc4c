package controllers

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// scheduleEtcd gives a new control plane's etcd a pod on a node, with a volume, and starts no container.
func (f *fixture) scheduleEtcd(source corev1.PersistentVolumeSource) *corev1.Pod {
	pod := f.startPod(f.set(names.Etcd), 0, corev1.PodStatus{Phase: corev1.PodPending})
	f.Expect(f.c.Create(f.ctx, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: f.Namespace}, Spec: corev1.PersistentVolumeSpec{
		AccessModes: claimSpec.AccessModes, Capacity: claimSpec.Resources.Requests, PersistentVolumeSource: source,
	}})).To(Succeed())
	f.patch(get[corev1.PersistentVolumeClaim](f, "data-demo-etcd-0"), `{"spec":{"volumeName":"`+f.Namespace+`"}}`)
	f.quiet()
	f.Expect(f.absent("demo-apiserver", &v1alpha1.NestedAPIServer{})).To(BeTrue(), "the pod may never be scheduled")
	f.Expect(f.c.SubResource("binding").Create(f.ctx, pod, &corev1.Binding{Target: corev1.ObjectReference{Name: "node"}})).To(Succeed())
	return get[corev1.Pod](f, pod.Name)
}

func (f *fixture) setStatus(pod *corev1.Pod, status corev1.PodStatus) {
	pod.Status = status
	f.Expect(f.c.Status().Update(f.ctx, pod)).To(Succeed())
}

func TestTheAPIServerWaitsForAVolumeToBeAttached(t *testing.T) {
	f := newFixture(t)
	f.create()
	etcd := f.scheduleEtcd(corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disks.example.com", VolumeHandle: "disk"}})
	f.quiet()
	f.Expect(f.absent("demo-apiserver", &v1alpha1.NestedAPIServer{})).To(BeTrue())

	f.setStatus(etcd, corev1.PodStatus{Phase: corev1.PodRunning})
	f.Expect(f.set(names.APIServer).Spec.Replicas).To(HaveValue(BeEquivalentTo(1)))
}

func TestTheAPIServerStartsBesideEtcdAndDoesNotStayInBackoff(t *testing.T) {
	f := newFixture(t)
	f.create()
	etcd := f.scheduleEtcd(corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}})
	routeEarly := func() (early []bool) {
		for _, name := range []string{"demo-apiserver", "demo-apiserver-internal", "demo-etcd-client"} {
			early = append(early, get[corev1.Service](f, name).Spec.PublishNotReadyAddresses)
		}
		return early
	}
	crashed := waiting("CrashLoopBackOff", "")
	crashed.ContainerStatuses[0].LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Message: "no etcd"}
	server := f.startPod(f.set(names.APIServer), 0, crashed)
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.APIServerAvailableCondition, v1alpha1.WaitingForComponentReason, "no etcd"))
	f.Expect(f.absent("demo-controller-manager", &v1alpha1.NestedControllerManager{})).To(BeTrue())
	f.Expect(routeEarly()).To(HaveEach(BeTrue()))

	// Timestamps have whole seconds.
	f.Eventually(time.Now).Should(BeTemporally(">", server.CreationTimestamp.Add(time.Second)))
	f.setStatus(etcd, ready)
	f.Eventually(f.absent).WithArguments(server.Name, &corev1.Pod{}).Should(BeTrue())

	f.startPod(f.set(names.APIServer), 0, crashed)
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.APIServerAvailableCondition, v1alpha1.CrashingReason, "no etcd"))
	f.quiet()
	f.Expect(f.absent(server.Name, &corev1.Pod{})).To(BeFalse(), "this crash is not etcd's doing")

	f.startPod(f.set(names.APIServer), 0, ready)
	f.settle()
	f.Eventually(routeEarly).Should(HaveEach(BeFalse()))
}

func TestAnAPIServerThatCrashesAfterEtcdsReturnKeepsItsPod(t *testing.T) {
	f := newFixture(t)
	f.create()
	etcd := f.scheduleEtcd(corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}})
	server := f.startPod(f.set(names.APIServer), 0, corev1.PodStatus{Phase: corev1.PodPending})
	f.Eventually(time.Now).Should(BeTemporally(">", server.CreationTimestamp.Add(time.Second)))
	f.setStatus(etcd, ready)

	crashed := waiting("CrashLoopBackOff", "")
	crashed.ContainerStatuses[0].LastTerminationState.Terminated = &corev1.ContainerStateTerminated{
		ExitCode: 1, Message: "a panic", FinishedAt: metav1.NewTime(time.Now().Add(time.Hour)),
	}
	f.setStatus(server, crashed)
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.APIServerAvailableCondition, v1alpha1.CrashingReason, "a panic"))
	f.quiet()
	f.Expect(f.absent(server.Name, &corev1.Pod{})).To(BeFalse())
}
