package controllers

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

var claimSpec = corev1.PersistentVolumeClaimSpec{
	AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
	Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
}

func waiting(reason, message string) corev1.PodStatus {
	state := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: names.APIServer, State: state}}}
}

func TestConditionsSayWhyEtcdDoesNotStart(t *testing.T) {
	f := newFixture(t)
	f.create()
	set := f.set(names.Etcd)
	f.Expect(f.c.Create(f.ctx, &corev1.Event{
		ObjectMeta:     f.meta("refusal"),
		InvolvedObject: corev1.ObjectReference{Namespace: f.Namespace, Kind: "StatefulSet", Name: set.Name, UID: set.UID},
		Type:           corev1.EventTypeWarning, Reason: "FailedCreate", Message: "exceeded quota: pods", LastTimestamp: metav1.Now(),
	})).To(Succeed())
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.AvailableCondition, v1alpha1.PodRefusedReason, "exceeded quota: pods"))

	f.startPod(set, 0, corev1.PodStatus{})
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.AvailableCondition, v1alpha1.VolumeNotBoundReason, "no default"))
}

func TestAvailableEndsWithTheLastPod(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	f.Expect(f.c.Delete(f.ctx, get[corev1.Pod](f, "demo-apiserver-0"))).To(Succeed())
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.AvailableCondition, v1alpha1.StartingReason, "demo-apiserver-0"))
	status := f.controlPlane().Status
	f.Expect(status.ReadyReplicas).To(HaveValue(BeZero()))
	f.Expect(status.Initialization.ControlPlaneInitialized).To(HaveValue(BeTrue()))
	f.Expect(status.Version).To(Equal("v1.34.3"))

	f.settle()
	f.startPod(f.set(names.ControllerManager), 0, waiting("CreateContainerError", "no such file"))
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.AvailableCondition, v1alpha1.PodNotReadyReason, "no such file"))
}

func TestCorrectedVersionReplacesTheBrokenPod(t *testing.T) {
	f := newFixture(t)
	f.create(withReplicas(2))
	f.settle()
	changeVersion := func(version string) {
		f.patch(f.controlPlane(), `{"spec":{"version":"`+version+`"}}`)
		f.Eventually(f.container).WithArguments(names.APIServer).Should(HaveField("Image", HaveSuffix(version)))
	}
	changeVersion("v1.34.999")
	broken := f.startPod(f.set(names.APIServer), 1, waiting("ImagePullBackOff", "manifest unknown"))
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.ReadyCondition, v1alpha1.ImagePullFailedReason, "manifest unknown"))
	f.Expect(f.conditions()).To(haveCondition(v1alpha1.AvailableCondition, metav1.ConditionTrue))

	f.Expect(f.tryChange("{version: v1.34.2}")).To(MatchError(ContainSubstring("cannot go down")), "below what has served")
	changeVersion("v1.34.4")
	set := f.set(names.APIServer)
	set.Status.ObservedGeneration = set.Generation
	f.Expect(f.c.Status().Update(f.ctx, set)).To(Succeed())
	f.Eventually(f.absent).WithArguments(broken.Name, &corev1.Pod{}).Should(BeTrue())
	f.Expect(f.absent("demo-apiserver-0", &corev1.Pod{})).To(BeFalse(), "a working pod is the StatefulSet's to replace")
}

func TestAVersionThatNeverServedIsNoStepToTheNext(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	f.change("{version: v1.35.0}")
	f.Eventually(f.container).WithArguments(names.APIServer).Should(HaveField("Image", HaveSuffix("v1.35.0")))
	f.startPod(f.set(names.APIServer), 0, waiting("ImagePullBackOff", "manifest unknown"))
	f.Eventually(f.controlPlane).Should(And(HaveField("Status.Version", "v1.35.0"), HaveField("Status.FallbackVersion", "v1.34.3")))
	f.Expect(f.tryChange("{version: v1.36.0}")).To(MatchError(ContainSubstring("cannot skip")))
	f.change("{version: v1.34.3}")
}

func TestInvalidServiceDomainIsNamed(t *testing.T) {
	f := newFixture(t)
	f.create(func(cluster *clusterv1.Cluster, _ *v1alpha1.NestedControlPlane) {
		cluster.Spec.ClusterNetwork.ServiceDomain = "Not A Domain"
	})
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.AvailableCondition, v1alpha1.ReconcileFailedReason, "spec.clusterNetwork.serviceDomain"))
}
