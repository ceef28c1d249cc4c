package controllers

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// denyWrites has admission refuse to create or change a resource in the namespace, until the returned function is
// called. The sample shows when that is in effect.
func (f *fixture) denyWrites(resource string, sample client.Object) (allow func()) {
	meta := metav1.ObjectMeta{Name: f.Namespace + "-" + resource}
	policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: f.Namespace}},
			ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource}},
			}}},
		},
		Validations: []admissionv1.Validation{{Expression: "false", Message: "no " + resource + " today", Reason: new(metav1.StatusReasonForbidden)}},
	}}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: meta.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	f.Expect(f.c.Create(f.ctx, policy)).To(Succeed())
	f.Expect(f.c.Create(f.ctx, binding)).To(Succeed())
	f.Eventually(func() error { return f.c.Create(f.ctx, sample.DeepCopyObject().(client.Object), client.DryRunAll) }).Should(MatchError(ContainSubstring(" today")))
	return func() { f.Expect(f.c.Delete(f.ctx, binding)).To(Succeed()) }
}

func (f *fixture) denyPolicies() (allow func()) {
	return f.denyWrites("networkpolicies", &networkingv1.NetworkPolicy{ObjectMeta: f.meta("sample")})
}

// reconcileFailing runs the control plane's controller once, and returns its error.
func (f *fixture) reconcileFailing(r wiring) error {
	_, err := r.controlPlane().Reconcile(f.ctx, ctrl.Request{NamespacedName: f.key(f.ControlPlane)})
	return err
}

func (f *fixture) replicasOf(component string) int32 { return *f.set(component).Spec.Replicas }

// stopForSleep puts a settled tenant to sleep, and waits until it has no pod.
func (f *fixture) stopForSleep() {
	f.patch(f.controlPlane(), `{"metadata":{"annotations":{"`+keys.Asleep+`":"true"}}}`)
	for _, component := range []string{names.ControllerManager, names.APIServer, names.Etcd} {
		f.Eventually(f.replicasOf).WithArguments(component).Should(BeZero())
		f.runPods(f.set(component))
	}
}

func TestADeniedPolicyStopsNoRenewal(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	f.denyPolicies()
	f.Expect(f.c.Delete(f.ctx, get[networkingv1.NetworkPolicy](f, "demo-etcd"))).To(Succeed())
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.ReadyCondition, v1alpha1.ReconcileFailedReason, "no networkpolicies today"))

	admin, etcd, later := f.kubeconfig().CertData, f.templateHash(names.Etcd), base
	later.Clock = clocktesting.NewFakePassiveClock(time.Now().AddDate(0, 7, 0))
	f.Eventually(func() []byte { _ = f.reconcileFailing(later); return f.kubeconfig().CertData }).ShouldNot(Equal(admin))
	f.Eventually(f.templateHash).WithArguments(names.Etcd).ShouldNot(Equal(etcd))
}

func TestATenantWakesWhateverElseFails(t *testing.T) {
	for name, fail := range map[string]func(*fixture) (message string){
		"a denied policy": func(f *fixture) string {
			f.denyPolicies()
			f.Expect(f.c.Delete(f.ctx, get[networkingv1.NetworkPolicy](f, "demo-etcd"))).To(Succeed())
			return "no networkpolicies today"
		},
		"a bad domain": func(f *fixture) string {
			f.patch(get[clusterv1.Cluster](f, f.Cluster), `{"spec":{"clusterNetwork":{"serviceDomain":"Not A Domain"}}}`)
			return "serviceDomain"
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.create(f.withNestedCluster)
			f.settle()
			f.stopForSleep()
			message := fail(f)
			f.Eventually(f.conditions).Should(haveProblem(v1alpha1.ReadyCondition, v1alpha1.ReconcileFailedReason, message))

			f.patch(f.controlPlane(), `{"metadata":{"annotations":{"`+keys.Asleep+`":null}}}`)
			for _, component := range []string{names.Etcd, names.APIServer, names.ControllerManager} {
				f.Eventually(f.replicasOf).WithArguments(component).Should(BeEquivalentTo(1), component)
				f.runPods(f.set(component))
			}
			f.Eventually(f.conditions).Should(haveCondition(v1alpha1.AvailableCondition, metav1.ConditionTrue))
			f.Expect(f.syncState().Suspended).To(BeEmpty())
		})
	}
}

func TestNothingFirstStartsWithoutItsPolicyAndEveryFailureShows(t *testing.T) {
	f := newFixture(t)
	allowPolicies, allowSecrets := f.denyPolicies(), f.denyWrites("secrets", &corev1.Secret{ObjectMeta: f.meta("sample")})
	f.create()
	f.Eventually(f.conditions).Should(And(
		haveProblem(v1alpha1.ReadyCondition, v1alpha1.ReconcileFailedReason, "no networkpolicies today"),
		haveProblem(v1alpha1.ReadyCondition, v1alpha1.ReconcileFailedReason, "no secrets today"),
	))
	allowSecrets()
	f.Eventually(func() []metav1.Condition { _ = f.reconcileFailing(base); return f.conditions() }).
		Should(haveCondition(v1alpha1.CertificatesAvailableCondition, metav1.ConditionTrue))
	f.Expect(f.absent("demo-etcd", &v1alpha1.NestedEtcd{})).To(BeTrue())
	allowPolicies()
	f.Eventually(f.reconcileFailing).WithArguments(base).Should(Succeed())
	f.settle()
}
