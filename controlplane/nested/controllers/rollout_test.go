package controllers

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func TestUpgradeGoesInOrderAndStaysAvailable(t *testing.T) {
	f := newFixture(t)
	f.create(withReplicas(2))
	f.settle()
	etcd := f.templateHash(names.Etcd)

	f.patch(f.controlPlane(), `{"spec":{"version":"v1.35.0"}}`)
	f.Eventually(f.container).WithArguments(names.APIServer).Should(HaveField("Image", "registry.k8s.io/kube-apiserver:v1.35.0"))
	f.startPod(f.set(names.APIServer), 1, ready)
	f.Eventually(f.controlPlane).Should(HaveField("Status.Versions", []clusterv1.StatusVersion{{Version: "v1.34.3", Replicas: 1}, {Version: "v1.35.0", Replicas: 1}}))
	f.quiet()
	f.Expect(f.controlPlane().Status.Version).To(Equal("v1.34.3"))
	f.Expect(f.conditions()).To(haveCondition(clusterv1.RollingOutCondition, metav1.ConditionTrue))
	f.Expect(f.container(names.ControllerManager).Image).To(HaveSuffix(":v1.34.3"))

	f.startPod(f.set(names.APIServer), 0, ready)
	f.Eventually(f.container).WithArguments(names.ControllerManager).Should(HaveField("Image", HaveSuffix(":v1.35.0")))
	f.Expect(f.c.Delete(f.ctx, get[corev1.Pod](f, "demo-controller-manager-1"))).To(Succeed())
	starting := f.startPod(f.set(names.ControllerManager), 0, corev1.PodStatus{})
	f.Eventually(f.conditions).Should(haveCondition(v1alpha1.ControllerManagerAvailableCondition, metav1.ConditionFalse))
	f.Expect(f.conditions()).To(And(haveCondition(v1alpha1.AvailableCondition, metav1.ConditionTrue), haveCondition(clusterv1.RollingOutCondition, metav1.ConditionTrue)))

	f.Expect(f.c.Delete(f.ctx, starting)).To(Succeed())
	f.settle()
	f.Expect(f.conditions()).To(haveCondition(clusterv1.RollingOutCondition, metav1.ConditionFalse))
	f.Expect(f.controlPlane().Status.Version).To(Equal("v1.35.0"))
	f.Expect(f.templateHash(names.Etcd)).To(Equal(etcd))
}

func TestScaleSubresource(t *testing.T) {
	f := newFixture(t)
	f.create(withReplicas(2))
	f.settle()
	cp, scale := f.controlPlane(), &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 3}}
	f.Expect(f.c.SubResource("scale").Update(f.ctx, cp, client.WithSubResourceBody(scale))).To(Succeed())
	f.Eventually(f.conditions).Should(haveCondition(clusterv1.ScalingUpCondition, metav1.ConditionTrue))
	f.Expect(f.conditions()).To(haveCondition(clusterv1.RollingOutCondition, metav1.ConditionFalse))

	f.settle()
	f.Expect(f.c.SubResource("scale").Get(f.ctx, cp, scale)).To(Succeed())
	f.Expect(scale.Status).To(Equal(autoscalingv1.ScaleStatus{Replicas: 3, Selector: keys.Component + "=apiserver," + keys.ControlPlane + "=demo-plane"}))
}

func TestRolloutAfterRestartsEveryComponent(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	after := time.Now().UTC().Format(time.RFC3339)
	f.patch(f.controlPlane(), fmt.Sprintf(`{"spec":{"rollout":{"after":%q}}}`, after))
	f.settle()
	for _, component := range []string{names.Etcd, names.APIServer, names.ControllerManager} {
		f.Expect(get[corev1.Pod](f, f.Name(component)+"-0").Annotations).To(HaveKeyWithValue(keys.RestartedAt, after))
	}
}

func TestResourcesComeAndGo(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	defaults := f.container(names.APIServer).Resources
	f.patch(f.controlPlane(), `{"spec":{"apiServer":{"resources":{"limits":{"memory":"1Gi"}}}}}`)
	f.settle()
	f.Expect(f.container(names.APIServer).Resources).To(And(HaveField("Limits", HaveLen(1)), HaveField("Requests", And(HaveLen(1), HaveKey(corev1.ResourceCPU)))))

	f.patch(f.controlPlane(), `{"spec":{"apiServer":{"resources":{"requests":{"memory":"2Gi"}}}}}`)
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.ReadyCondition, v1alpha1.ReconcileFailedReason, "resources.requests"))
	f.Expect(f.conditions()).To(haveCondition(v1alpha1.AvailableCondition, metav1.ConditionTrue))

	f.patch(f.controlPlane(), `{"spec":{"apiServer":null}}`)
	f.Eventually(f.container).WithArguments(names.APIServer).Should(HaveField("Resources", defaults))
}

func TestSchedulerComesAndGoes(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	f.patch(f.controlPlane(), `{"spec":{"scheduler":{}}}`)
	f.settle()
	f.Expect(f.container(names.Scheduler).Image).To(Equal("registry.k8s.io/kube-scheduler:v1.34.3"))
	f.Expect(f.conditions()).To(haveCondition(v1alpha1.SchedulerAvailableCondition, metav1.ConditionTrue))

	f.patch(f.controlPlane(), `{"spec":{"scheduler":null}}`)
	f.settle()
	f.Expect(f.absent("demo-scheduler", &v1alpha1.NestedScheduler{})).To(BeTrue())
	f.Expect(f.absent("demo-scheduler-certs", &corev1.Secret{})).To(BeTrue())
	f.Expect(f.conditions()).NotTo(ContainElement(HaveField("Type", v1alpha1.SchedulerAvailableCondition)))
}

func TestNewIssuerIsAcceptedEverywhereBeforeItIssues(t *testing.T) {
	f := newFixture(t)
	f.create(withReplicas(2))
	f.settle()
	const old, escaped = "--service-account-issuer=https://kubernetes.default.svc.cluster.local", "--service-account-issuer=https://example.com/$$(POD_IP)"
	issuers := func() []string {
		return slices.DeleteFunc(f.container(names.APIServer).Args, func(arg string) bool { return !strings.HasPrefix(arg, "--service-account-issuer=") })
	}

	f.patch(f.controlPlane(), `{"spec":{"serviceAccountIssuer":"https://example.com/$(POD_IP)"}}`)
	f.Eventually(issuers).Should(Equal([]string{old, escaped}))
	f.quiet()
	f.Expect(issuers()).To(Equal([]string{old, escaped}))
	f.settle()
	f.Expect(issuers()).To(Equal([]string{escaped, old}))
}
