package controllers

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

func TestAControlPlaneThatIsDeletedAloneRunsOn(t *testing.T) {
	f := newFixture(t)
	f.create(f.withNestedCluster)
	f.settle()
	stored := func() []string {
		return f.names(&corev1.SecretList{}, &corev1.PersistentVolumeClaimList{}, &corev1.PodList{})
	}
	before := stored()

	f.Eventually(func() error {
		return f.c.Delete(f.ctx, f.controlPlane(), client.PropagationPolicy(metav1.DeletePropagationForeground), client.DryRunAll)
	}).Should(MatchError(ContainSubstring("delete its Cluster")))
	f.Expect(f.c.Delete(f.ctx, f.controlPlane())).To(Succeed())
	f.change("{replicas: 2}")
	f.settle()
	f.Expect(f.controlPlane().Status.ReadyReplicas).To(HaveValue(BeEquivalentTo(2)))
	f.Expect(stored()).To(ContainElements(before))

	f.end()
	f.Expect(stored()).To(BeEmpty())
}

func TestNothingGoesBeforeTheDeletionIsRecordedAndNothingStaysAfter(t *testing.T) {
	f := newFixture(t)
	f.create(f.withNestedCluster)
	f.change("{lifetime: {volumes: Retain}}")
	f.settle()
	f.patch(f.controlPlane(), `{"metadata":{"finalizers":["`+keys.ControlPlaneFinalizer+`","`+keys.RetentionFinalizer+`"]}}`)
	f.patch(get[clusterv1.Cluster](f, f.Cluster), `{"metadata":{"finalizers":["`+clusterv1.ClusterFinalizer+`"]}}`)
	f.deleteCluster()
	f.Expect(f.c.Delete(f.ctx, f.controlPlane())).To(Succeed())
	f.quiet()
	f.Expect(f.names(&corev1.PodList{})).To(ContainElement("demo-apiserver-0"))
	f.Expect(get[infrav1.NestedCluster](f, f.Cluster).Annotations).NotTo(HaveKey(keys.TearingDown))
	f.patch(get[corev1.Pod](f, "demo-etcd-0"), `{"metadata":{"finalizers":["example.com/slow"]}}`)

	f.patch(f.controlPlane(), `{"metadata":{"finalizers":["`+keys.ControlPlaneFinalizer+`"],"annotations":{"`+keys.Recorded+`":"true"}}}`)
	f.Eventually(func() *metav1.Time { return get[corev1.Pod](f, "demo-etcd-0").DeletionTimestamp }).ShouldNot(BeNil())
	f.Expect(get[infrav1.NestedCluster](f, f.Cluster).Annotations).To(HaveKey(keys.TearingDown))
	f.Consistently(func() []string { return f.names(&networkingv1.NetworkPolicyList{}) }, "600ms").ShouldNot(BeEmpty(), "they outlast the pods")
	f.patch(get[corev1.Pod](f, "demo-etcd-0"), `{"metadata":{"finalizers":null}}`)
	f.Eventually(f.absent).WithArguments(f.ControlPlane, &v1alpha1.NestedControlPlane{}).Should(BeTrue())
	f.Expect(f.names(&corev1.SecretList{}, &corev1.PersistentVolumeClaimList{})).To(BeEmpty(), "the next tenant of the name starts clean")
}

func TestKeysThatAToolRecreatesGoWithTheTenant(t *testing.T) {
	f := newFixture(t)
	f.bringAuthority("proxy")
	f.create(f.withNestedCluster)
	f.settle()
	for suffix, keepsOwner := range map[string]bool{"ca": false, "sa": true} {
		was := f.secret(suffix)
		again := &corev1.Secret{ObjectMeta: retained.Meta(was), Type: was.Type, Data: was.Data}
		if keepsOwner {
			again.OwnerReferences = was.OwnerReferences
			again.OwnerReferences[0].UID = "of-the-old-cluster"
		}
		f.Expect(f.c.Delete(f.ctx, was)).To(Succeed())
		f.Expect(f.c.Create(f.ctx, again)).To(Succeed())
		f.Eventually(f.secret).WithArguments(suffix).Should(HaveField("OwnerReferences", ConsistOf(HaveField("UID", f.controlPlane().UID))))
	}
	f.end()
	f.Expect(f.names(&corev1.SecretList{})).To(ConsistOf("demo-proxy"))
}

func TestANewTenantTakesNoKeysThatAnotherLeft(t *testing.T) {
	f := newFixture(t)
	left := f.bringAuthority("ca")
	f.patch(left, `{"metadata":{"labels":{"`+keys.ControlPlane+`":"`+f.ControlPlane+`"}}}`)
	f.create(f.withNewNestedCluster(""))
	f.Eventually(f.conditions).Should(haveCondition(v1alpha1.CertificatesAvailableCondition, metav1.ConditionFalse,
		HaveField("Message", ContainSubstring("demo-ca is left from an earlier tenant"))))
	f.Expect(f.c.Delete(f.ctx, left)).To(Succeed())
	f.settle()
	f.Expect(f.secret("ca").Data).NotTo(Equal(left.Data))
}

// withNewNestedCluster gives the Cluster a NestedCluster that the manager has yet to see.
func (f *fixture) withNewNestedCluster(id string) func(*clusterv1.Cluster, *v1alpha1.NestedControlPlane) {
	return func(cluster *clusterv1.Cluster, _ *v1alpha1.NestedControlPlane) {
		f.Expect(f.c.Create(f.ctx, &infrav1.NestedCluster{ObjectMeta: f.meta(f.Cluster), Spec: infrav1.NestedClusterSpec{TenantID: id}})).To(Succeed())
		cluster.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: "NestedCluster", Name: f.Cluster}
	}
}

func TestATenantThatComesBackWaitsForItsIDAndGetsItsKeys(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	saved := retained.Saved{Namespace: f.Namespace, Secrets: map[string]corev1.Secret{}}
	for _, suffix := range []string{"ca", names.StorageKey} {
		was := f.secret(suffix)
		saved.Secrets[was.Name] = corev1.Secret{ObjectMeta: retained.Meta(was), Type: was.Type, Data: was.Data}
	}
	key := retained.SavedKey(installed.Namespace, f.Namespace)
	stored := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	f.Expect(saved.Write(stored, f.Namespace)).To(Succeed())
	f.Expect(f.c.Create(f.ctx, stored)).To(Succeed())
	f.end()

	f.create(f.withNewNestedCluster(f.Namespace))
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.ReadyCondition, v1alpha1.WaitingForComponentReason, "spec.tenantID"))
	f.Expect(f.names(&corev1.SecretList{}, &v1alpha1.NestedEtcdList{})).To(BeEmpty())
	nested := get[infrav1.NestedCluster](f, f.Cluster)
	nested.Status.TenantIDClaim.Phase = infrav1.TenantIDAccepted
	f.Expect(f.c.Status().Update(f.ctx, nested)).To(Succeed())
	f.settle()
	f.Expect(f.secret("ca")).To(And(HaveField("Data", saved.Secrets["demo-ca"].Data), HaveField("OwnerReferences", HaveLen(1))))

	for _, suffix := range []string{"ca", names.StorageKey} {
		f.Expect(f.c.Delete(f.ctx, f.secret(suffix))).To(Succeed())
		f.Expect(f.secret(suffix).Data).To(Equal(saved.Secrets["demo-"+suffix].Data), "it is put back while the tenant lives")
	}
}
