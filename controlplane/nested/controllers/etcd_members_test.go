package controllers

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func TestAMemberThatComesUpEmptyFoundsNoCluster(t *testing.T) {
	f := newFixture(t)
	f.create()
	initialCluster := func() *corev1.ConfigMap { return get[corev1.ConfigMap](f, "demo-etcd-join") }
	f.Expect(initialCluster()).To(Satisfy(workload.IsBootstrap))
	f.settle()
	f.Expect(initialCluster()).NotTo(Satisfy(workload.IsBootstrap))

	exit := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: workload.NotInInitialCluster}}
	f.startPod(f.set(names.Etcd), 0, corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: names.Etcd, State: exit}}})
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.AvailableCondition, v1alpha1.QuorumLostReason, "demo-etcd-0 is empty"))
	f.change(`{etcd: {recoverAt: "2020-01-01T00:00:00Z"}}`)
	f.quiet()
	f.Expect(initialCluster()).NotTo(Satisfy(workload.IsBootstrap), "an old request")

	f.change(`{etcd: {recoverAt: "` + time.Now().UTC().Format(time.RFC3339) + `"}}`)
	f.Eventually(initialCluster).Should(Satisfy(workload.IsBootstrap))
	f.Eventually(f.absent).WithArguments("demo-etcd-0", &corev1.Pod{}).Should(BeTrue())
}

func TestTheOnlyMemberWithNoDiskKeepsItsPod(t *testing.T) {
	f := newFixture(t)
	f.create(func(_ *clusterv1.Cluster, cp *v1alpha1.NestedControlPlane) { cp.Spec.Etcd.Storage.Ephemeral = true })
	f.settle()
	crashing := f.startPod(f.set(names.Etcd), 0, waiting("CreateContainerError", "once"))
	f.change("{etcd: {quotaMiB: 100}}")
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.ReadyCondition, v1alpha1.PodNotReadyReason, "once"))
	f.Eventually(f.container).WithArguments(names.Etcd).Should(HaveField("Args", ContainElement("--quota-backend-bytes=104857600")))
	set := f.set(names.Etcd)
	set.Status.ObservedGeneration = set.Generation
	f.Expect(f.c.Status().Update(f.ctx, set)).To(Succeed())
	f.quiet()
	crashing.Status = ready
	f.Expect(f.c.Status().Update(f.ctx, crashing)).To(Succeed())
	f.Eventually(f.conditions).Should(haveCondition(v1alpha1.ReadyCondition, metav1.ConditionTrue))
	f.Expect(get[corev1.Pod](f, crashing.Name).UID).To(Equal(crashing.UID))
}
