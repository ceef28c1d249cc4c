package controllers

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// withNestedCluster gives the Cluster a NestedCluster.
func (f *fixture) withNestedCluster(cluster *clusterv1.Cluster, _ *v1alpha1.NestedControlPlane) {
	nested := &infrav1.NestedCluster{ObjectMeta: f.meta(f.Cluster), Spec: infrav1.NestedClusterSpec{TenantID: f.Namespace}}
	f.Expect(f.c.Create(f.ctx, nested)).To(Succeed())
	nested.Status.TenantIDClaim.Phase = infrav1.TenantIDAccepted
	f.Expect(f.c.Status().Update(f.ctx, nested)).To(Succeed())
	cluster.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: "NestedCluster", Name: f.Cluster}
}

func TestProtectionAndTimeToLive(t *testing.T) {
	f := newFixture(t)
	f.create(f.withNestedCluster)
	parts := []client.Object{get[clusterv1.Cluster](f, f.Cluster), get[infrav1.NestedCluster](f, f.Cluster), f.controlPlane()}
	for _, step := range []struct {
		spec string
		want OmegaMatcher
	}{
		{"{lifetime: {deletionProtection: true}}", MatchError(ContainSubstring("spec.lifetime.deletionProtection"))},
		{"{lifetime: {deletionProtection: false}}", Succeed()},
	} {
		f.change(step.spec)
		for _, part := range parts {
			f.Eventually(func() error { return f.c.Delete(f.ctx, part, client.DryRunAll) }).Should(step.want, "%T", part)
		}
	}
	f.change("{lifetime: {ttlSeconds: 3600}}")
	f.settle()
	f.Eventually(func() time.Duration {
		return f.controlPlane().Status.ExpiresAt.Sub(parts[2].GetCreationTimestamp().Time)
	}).Should(Equal(time.Hour))
	f.quiet()
	f.Expect(f.absent(f.Cluster, &clusterv1.Cluster{})).To(BeFalse())
	f.change("{lifetime: {ttlSeconds: 1}}")
	f.Eventually(f.absent).WithArguments(f.Cluster, &clusterv1.Cluster{}).Should(BeTrue())
}

// deleteCluster leaves the label by which Cluster API has the control plane know its name.
func (f *fixture) deleteCluster() {
	f.THelper()
	f.patch(f.controlPlane(), `{"metadata":{"labels":{"`+clusterv1.ClusterNameLabel+`":"`+f.Cluster+`"}}}`)
	f.Expect(f.c.Delete(f.ctx, get[clusterv1.Cluster](f, f.Cluster))).To(Succeed())
}

// end deletes the Cluster, then the control plane as Cluster API would, and waits for that to be gone.
func (f *fixture) end() {
	f.THelper()
	f.deleteCluster()
	f.Expect(client.IgnoreNotFound(f.c.Delete(f.ctx, &v1alpha1.NestedControlPlane{ObjectMeta: f.meta(f.ControlPlane)}))).To(Succeed())
	f.Eventually(f.absent).WithArguments(f.ControlPlane, &v1alpha1.NestedControlPlane{}).Should(BeTrue())
}

// This is also what the first release left of a tenant with volumes: Retain.
func TestRetainedDataWithNoRecordStaysInTheNamespace(t *testing.T) {
	f := newFixture(t)
	f.create(f.withNestedCluster)
	f.settle()
	ca := f.secret("ca").Data
	f.patch(get[corev1.PersistentVolumeClaim](f, "data-demo-etcd-0"), `{"spec":{"volumeName":"disk"}}`)
	f.change("{lifetime: {volumes: Retain}}")
	f.Eventually(func() map[string]string { return get[infrav1.NestedCluster](f, f.Cluster).Annotations }).Should(HaveKey(keys.RetainVolumes))
	f.end()
	f.Expect(f.names(&corev1.SecretList{}, &corev1.PersistentVolumeClaimList{}, &corev1.ConfigMapList{})).
		To(ConsistOf("demo-ca", "demo-etcd", "demo-proxy", "demo-sa", "demo-storage-key", "data-demo-etcd-0"))
	f.Expect(f.secret("ca").OwnerReferences).To(BeEmpty())

	f.create()
	f.Expect(get[corev1.ConfigMap](f, "demo-etcd-join")).NotTo(Satisfy(workload.IsBootstrap), "the volume holds a cluster")

	// An attempt that never served takes nothing with it.
	f.end()
	f.Expect(f.names(&corev1.SecretList{}, &corev1.PersistentVolumeClaimList{})).To(HaveLen(6))

	f.create()
	f.settle()
	f.Expect(f.secret("ca")).To(And(HaveField("Data", ca), HaveField("OwnerReferences", HaveLen(1))))
}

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

func TestSleepWaitsForTheWakerAndStopsEtcdLast(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	replicas := func(component string) int32 { return *f.set(component).Spec.Replicas }
	selected := func() string { return get[corev1.Service](f, "demo-apiserver").Spec.Selector[keys.Component] }

	f.patch(f.controlPlane(), `{"metadata":{"annotations":{"`+keys.Asleep+`":"true"}}}`)
	template := get[appsv1.Deployment](f, "demo-waker").Spec.Template
	f.quiet()
	f.Expect(selected()).To(Equal(names.APIServer))
	f.Expect(replicas(names.APIServer)).To(BeEquivalentTo(1))

	waker := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	waker.Namespace, waker.Name = f.Namespace, "waker"
	f.Expect(f.c.Create(f.ctx, waker)).To(Succeed())
	waker.Status = ready
	f.Expect(f.c.Status().Update(f.ctx, waker)).To(Succeed())
	f.Eventually(replicas).WithArguments(names.APIServer).Should(BeZero())
	f.Expect(selected()).To(Equal(names.Waker))
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.AvailableCondition, v1alpha1.AsleepReason, ""))
	f.Expect(f.secret("kubeconfig").Annotations).To(HaveKeyWithValue(keys.Suspended, keys.SuspendedAsleep))
	f.Expect(replicas(names.Etcd)).To(BeEquivalentTo(1))
	f.runPods(f.set(names.APIServer))
	f.Eventually(replicas).WithArguments(names.Etcd).Should(BeZero())
	f.runPods(f.set(names.Etcd))

	f.patch(f.controlPlane(), `{"metadata":{"annotations":{"`+keys.Asleep+`":null}}}`)
	f.Eventually(replicas).WithArguments(names.APIServer).Should(BeEquivalentTo(1))
	f.Expect(selected()).To(Equal(names.Waker))
	f.settle()
	f.Eventually(selected).Should(Equal(names.APIServer))
	f.Eventually(f.absent).WithArguments("demo-waker", &appsv1.Deployment{}).Should(BeTrue())
	f.Expect(f.secret("kubeconfig").Annotations).NotTo(HaveKey(keys.Suspended))
	f.Expect(f.conditions()).To(haveCondition(v1alpha1.AvailableCondition, metav1.ConditionTrue))
}
