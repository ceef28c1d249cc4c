package controllers

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

const firstClaim = "data-demo-etcd-0"

// bindClaim binds the first member's claim to a volume, as Kubernetes would.
func (f *fixture) bindClaim(name string) *corev1.PersistentVolumeClaim {
	f.THelper()
	claim := get[corev1.PersistentVolumeClaim](f, firstClaim)
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests, PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "example.com", VolumeHandle: name}},
	}}
	f.Expect(client.IgnoreAlreadyExists(f.c.Create(f.ctx, volume))).To(Succeed())
	f.patch(volume, `{"spec":{"claimRef":{"namespace":"`+f.Namespace+`","name":"`+firstClaim+`","uid":"`+string(claim.UID)+`"}}}`)
	f.patch(claim, `{"spec":{"volumeName":"`+name+`"}}`)
	return claim
}

// deleteUsedClaim gets past admission, as a deletion from before the policy has.
func (f *fixture) deleteUsedClaim(claim *corev1.PersistentVolumeClaim) {
	f.THelper()
	f.patch(claim, `{"metadata":{"finalizers":["kubernetes.io/pvc-protection"]}}`)
	f.Expect(base.Client.Delete(f.ctx, claim)).To(Succeed())
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.ReadyCondition, v1alpha1.ClaimDeletedReason, firstClaim))
}

func TestTheOnlyCopyOfEtcdsDataCannotBeDeletedByMistake(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	claim := f.bindClaim(f.Namespace)
	deletion := func(c client.Client) func() error {
		return func() error { return c.Delete(f.ctx, claim, client.DryRunAll) }
	}
	refused := MatchError(ContainSubstring(keys.Replaceable + "=true"))
	f.Eventually(deletion(f.c)).Should(refused)
	f.Expect(f.c.DeleteAllOf(f.ctx, &corev1.PersistentVolumeClaim{}, client.InNamespace(f.Namespace))).To(refused)
	f.Expect(deletion(base.Client)()).To(Succeed(), "the manager ends tenants and replaces members")

	f.patch(claim, `{"metadata":{"annotations":{"`+keys.Replaceable+`":"true"}}}`)
	f.quiet()
	f.Expect(deletion(f.c)()).To(Succeed())

	f.patch(claim, `{"metadata":{"annotations":null}}`)
	f.Expect(deletion(f.c)()).To(refused)
	f.Expect(f.c.Delete(f.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.Namespace}})).To(Succeed())
	f.Eventually(deletion(f.c)).Should(Succeed())
}

func TestAPodWhoseClaimIsBeingDeletedIsNeitherReplacedNorStopped(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	pod := get[corev1.Pod](f, "demo-etcd-0")
	f.deleteUsedClaim(f.bindClaim(f.Namespace))
	f.Expect(f.conditions()).To(haveCondition(v1alpha1.AvailableCondition, metav1.ConditionTrue))

	f.change("{etcd: {quotaMiB: 100}}")
	f.Eventually(f.container).WithArguments(names.Etcd).Should(HaveField("Args", ContainElement("--quota-backend-bytes=104857600")))
	set := f.set(names.Etcd)
	set.Status.ObservedGeneration = set.Generation
	f.Expect(f.c.Status().Update(f.ctx, set)).To(Succeed())
	for _, status := range []corev1.PodStatus{ready, waiting("CreateContainerError", "once")} {
		pod.Status = status
		f.Expect(f.c.Status().Update(f.ctx, pod)).To(Succeed())
		f.quiet()
		f.Expect(f.c.Get(f.ctx, f.key(pod.Name), pod)).To(Succeed())
	}

	// As for sleep. The control plane would undo the edit.
	f.patch(f.controlPlane(), `{"metadata":{"annotations":{"`+clusterv1.PausedAnnotation+`":""}}}`)
	f.Eventually(f.conditions).Should(haveCondition(clusterv1.PausedCondition, metav1.ConditionTrue))
	f.patch(get[v1alpha1.NestedEtcd](f, "demo-etcd"), `{"spec":{"stopped":true}}`)
	f.quiet()
	f.Expect(f.set(names.Etcd).Spec.Replicas).To(HaveValue(BeEquivalentTo(1)))
}

func TestTheVolumeOfADeletedClaimIsBoundAgain(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	volume := func() *corev1.PersistentVolume {
		found := &corev1.PersistentVolume{}
		f.Expect(f.c.Get(f.ctx, types.NamespacedName{Name: f.Namespace}, found)).To(Succeed())
		return found
	}
	claim := f.bindClaim(f.Namespace)
	f.deleteUsedClaim(claim)
	f.Expect(volume().Spec).To(And(HaveField("PersistentVolumeReclaimPolicy", corev1.PersistentVolumeReclaimRetain), HaveField("ClaimRef.UID", claim.UID)))

	t.Log("The pod goes, and the next claim gets an empty volume")
	f.Expect(f.c.Delete(f.ctx, get[corev1.Pod](f, "demo-etcd-0"))).To(Succeed())
	f.patch(claim, `{"metadata":{"finalizers":null}}`)
	f.Eventually(volume).Should(HaveField("Spec.ClaimRef", HaveValue(And(HaveField("Name", firstClaim), HaveField("UID", BeEmpty())))))
	exit := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: workload.NotInInitialCluster}}
	f.startPod(f.set(names.Etcd), 0, corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: names.Etcd, State: exit}}})
	f.bindClaim(f.Namespace + "-empty")
	f.Eventually(f.absent).WithArguments(firstClaim, &corev1.PersistentVolumeClaim{}).Should(BeTrue())
	f.Eventually(f.absent).WithArguments("demo-etcd-0", &corev1.Pod{}).Should(BeTrue())

	t.Log("The one after it gets the kept volume")
	f.startPod(f.set(names.Etcd), 0, ready)
	claim = f.bindClaim(f.Namespace)
	f.settle()
	f.Eventually(f.controlPlane).Should(HaveField("Status.Etcd.KeptVolumes", BeEmpty()))
	f.Expect(volume().Spec).To(And(HaveField("PersistentVolumeReclaimPolicy", corev1.PersistentVolumeReclaimDelete), HaveField("ClaimRef.UID", claim.UID)))
}
