package controllers

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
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

	mend := f.breakWaker()
	f.patch(f.controlPlane(), `{"metadata":{"annotations":{"`+keys.Asleep+`":"true"}}}`)
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.ReadyCondition, v1alpha1.ReconcileFailedReason, "broken"))
	f.quiet()
	f.Expect(f.ledToWaker()).To(BeEmpty())
	f.Expect(replicas(names.APIServer)).To(BeEquivalentTo(1))

	mend()
	f.Eventually(replicas).WithArguments(names.APIServer).Should(BeZero())
	f.Expect(f.ledToWaker()).To(ConsistOf("demo-apiserver"))
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.AvailableCondition, v1alpha1.AsleepReason, ""))
	f.Expect(f.syncState().Suspended).To(BeEquivalentTo("Asleep"))
	f.Expect(replicas(names.Etcd)).To(BeEquivalentTo(1))
	f.runPods(f.set(names.APIServer))
	f.Eventually(replicas).WithArguments(names.Etcd).Should(BeZero())
	f.runPods(f.set(names.Etcd))

	f.requestAtWaker()
	f.Eventually(replicas).WithArguments(names.APIServer).Should(BeEquivalentTo(1))
	f.Expect(f.ledToWaker()).To(ConsistOf("demo-apiserver"))
	f.settle()
	f.Eventually(f.ledToWaker).Should(BeEmpty())
	f.Eventually(f.absent).WithArguments("demo-waker-certs", &corev1.Secret{}).Should(BeTrue())
	f.Expect(f.syncState().Suspended).To(BeEmpty())
	f.Expect(f.conditions()).To(haveCondition(v1alpha1.AvailableCondition, metav1.ConditionTrue))
}

// requestAtWaker has the tenant's administrator send a request to its port of the waker.
func (f *fixture) requestAtWaker() {
	config := f.kubeconfig()
	config.Host, config.ServerName = fmt.Sprintf("https://%s:%d", theWaker.Host, f.controlPlane().Status.WakerPort), "kubernetes"
	go kubernetes.NewForConfigOrDie(config).RESTClient().Get().MaxRetries(0).Do(f.ctx)
}

func TestATenantThatFellAsleepWithItsOwnWakerIsTakenOver(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	f.stopForSleep()

	// What v0.1 left: a Deployment, its Service and its Secret, the users' Service on its pods, and no port.
	f.patch(get[clusterv1.Cluster](f, f.Cluster), `{"spec":{"paused":true}}`)
	f.Eventually(f.conditions).Should(haveCondition(clusterv1.PausedCondition, metav1.ConditionTrue))
	cp, certs := f.controlPlane(), f.secret("waker-certs")
	meta := f.Meta(names.Waker, names.Waker)
	meta.OwnerReferences = certs.OwnerReferences
	template := f.set(names.ControllerManager).Spec.Template
	template.Labels = meta.Labels
	f.Expect(f.c.Create(f.ctx, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: meta.Labels}, Template: template}})).To(Succeed())
	f.Expect(f.c.Create(f.ctx, &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: meta.Labels, Ports: []corev1.ServicePort{{Port: 8443}}}})).To(Succeed())
	f.patch(certs, `{"data":{"client-ca.crt":null,"sa.pub":null,"audiences":null}}`)
	f.patch(get[corev1.Service](f, "demo-apiserver"), `{"spec":{"selector":{"`+keys.Component+`":"waker"}}}`)
	f.Expect(f.c.DeleteAllOf(f.ctx, &discoveryv1.EndpointSlice{}, client.InNamespace(f.Namespace))).To(Succeed())
	f.Expect(f.c.Status().Patch(f.ctx, cp, client.RawPatch(types.MergePatchType, []byte(`{"status":{"wakerPort":null}}`)))).To(Succeed())
	f.patch(get[clusterv1.Cluster](f, f.Cluster), `{"spec":{"paused":false}}`)

	f.Eventually(f.absent).WithArguments("demo-waker", &appsv1.Deployment{}).Should(BeTrue())
	f.Eventually(f.absent).WithArguments("demo-waker", &corev1.Service{}).Should(BeTrue())
	f.Eventually(f.ledToWaker).Should(ConsistOf("demo-apiserver"))
	f.Expect(get[corev1.Service](f, "demo-apiserver").Spec.Selector).To(Equal(f.Selector(names.APIServer)))
	f.Expect(f.controlPlane().Annotations).To(HaveKey(keys.Asleep))
	f.Eventually(func() int32 { f.requestAtWaker(); return f.replicasOf(names.APIServer) }).WithPolling(time.Second).Should(BeEquivalentTo(1))
}
