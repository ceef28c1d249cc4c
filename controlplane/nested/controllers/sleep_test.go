package controllers

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/sleep"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func TestOnlyUnfinishedWorkKeepsATenantAwake(t *testing.T) {
	f := newFixture(t)
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "work-"}}
	f.Expect(f.c.Create(f.ctx, ns)).To(Succeed())
	tenant := client.NewNamespacedClient(f.c, ns.Name)
	busy := func() (bool, error) { return sleep.HasUnfinishedWork(f.ctx, tenant) }
	spec := func(policy corev1.RestartPolicy) corev1.PodSpec {
		return corev1.PodSpec{RestartPolicy: policy, Containers: []corev1.Container{{Name: "main", Image: "app:1"}}}
	}

	f.Expect(tenant.Create(f.ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "server"}, Spec: spec(corev1.RestartPolicyAlways)})).To(Succeed())
	f.Expect(busy()).To(BeFalse())

	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "once"}, Spec: spec(corev1.RestartPolicyNever)}
	f.Expect(tenant.Create(f.ctx, pod)).To(Succeed())
	f.Expect(busy()).To(BeTrue())
	pod.Status.Phase = corev1.PodSucceeded
	f.Expect(tenant.Status().Update(f.ctx, pod)).To(Succeed())
	f.Expect(busy()).To(BeFalse())

	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "report"}, Spec: batchv1.JobSpec{
		Suspend: new(true), Template: corev1.PodTemplateSpec{Spec: spec(corev1.RestartPolicyNever)},
	}}
	f.Expect(tenant.Create(f.ctx, job)).To(Succeed())
	f.Expect(busy()).To(BeFalse())
	f.patch(job, `{"spec":{"suspend":false}}`)
	f.Expect(busy()).To(BeTrue(), "a Job counts also while it has no pod")
	job.Status = batchv1.JobStatus{StartTime: new(metav1.Now()), Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobFailureTarget, Status: corev1.ConditionTrue}, {Type: batchv1.JobFailed, Status: corev1.ConditionTrue},
	}}
	f.Expect(tenant.Status().Update(f.ctx, job)).To(Succeed())
	f.Expect(busy()).To(BeFalse())
}

func TestSleepWaitsForTheWakerAndStopsEtcdLast(t *testing.T) {
	f := newFixture(t)
	f.create(f.withNestedCluster)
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
	f.Expect(f.syncState().Suspended).To(BeEquivalentTo("Asleep"))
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
	f.Expect(f.syncState().Suspended).To(BeEmpty())
	f.Expect(f.conditions()).To(haveCondition(v1alpha1.AvailableCondition, metav1.ConditionTrue))
}
