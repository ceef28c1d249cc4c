package integration

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// It is not parallel, as it sets the super cluster's default class.
func TestStorageClassesAreThoseOfTheProfile(t *testing.T) {
	const marker = "storageclass.kubernetes.io/is-default-class"
	s := newSpace(t, ownTenant(t, infrav1.TenantProfileSpec{Classes: infrav1.Classes{Storage: infrav1.Patterns{"allowed"}}}))
	for _, name := range []string{"denied", "allowed"} {
		class := &storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: "disk.example.com",
			Parameters: map[string]string{"password": "secret"}, MountOptions: []string{"password=secret"},
		}
		s.inSuper.create(class)
		t.Cleanup(func() { s.Expect(s.inSuper.Delete(context.Background(), class)).To(Succeed()) })
	}
	setDefault := func(name, value string) {
		change(s.inSuper, name, func(c *storagev1.StorageClass) { c.Annotations = map[string]string{marker: value} })
	}
	setDefault("denied", "true")
	await[*storagev1.StorageClass](s.inTenant, "allowed", HaveField("Parameters", BeEmpty()), HaveField("MountOptions", BeEmpty()))

	named, omitted, beta := s.claim("named"), s.claim("omitted"), s.claim("beta")
	named.Spec.StorageClassName, omitted.Spec.StorageClassName, beta.Spec.StorageClassName = new("denied"), nil, new("allowed")
	beta.Annotations = map[string]string{corev1.BetaStorageClassAnnotation: "denied"}
	for _, claim := range []volumeClaim{named, omitted, beta} {
		s.inTenant.create(claim)
		s.Eventually(s.warnings(claim.Name)).Should(ContainElement(ContainSubstring(`does not allow the class "denied"`)), claim.Name)
		s.Expect(absent[volumeClaim](s.inSuper, claim.Name)()).To(BeTrue(), claim.Name)
	}
	s.Expect(absent[*storagev1.StorageClass](s.inTenant, "denied")()).To(BeTrue())

	setDefault("denied", "false")
	setDefault("allowed", "true")
	await[*storagev1.StorageClass](s.inTenant, "allowed", HaveField("Annotations", HaveKeyWithValue(marker, "true")))
	for _, in := range []side{s.inSuper, s.inTenant} {
		await[volumeClaim](in, "omitted", HaveField("Spec.StorageClassName", HaveValue(Equal("allowed"))))
	}
	setDefault("allowed", "false")
	await[*storagev1.StorageClass](s.inTenant, "allowed", HaveField("Annotations", Not(HaveKey(marker))))
}

// It is not parallel, as it sets the super cluster's default priority.
func TestPriorityAndRuntimeClassesAreSyncedToTheTenant(t *testing.T) {
	s, strict := newSpace(t, trusted), newSpace(t, hardened)
	shown, own := metav1.ObjectMeta{Name: s.inTenant.namespace}, metav1.ObjectMeta{Name: s.inTenant.namespace + "-own"}
	s.inTenant.create(&nodev1.RuntimeClass{ObjectMeta: own, Handler: "mine"})
	priority := &schedulingv1.PriorityClass{ObjectMeta: shown, Value: 7, GlobalDefault: true}
	runtime := &nodev1.RuntimeClass{ObjectMeta: shown, Handler: "gvisor", Scheduling: &nodev1.Scheduling{NodeSelector: map[string]string{"a": "b"}}}
	s.inSuper.create(&nodev1.RuntimeClass{ObjectMeta: own, Handler: "theirs"}, runtime, priority)

	await[*schedulingv1.PriorityClass](s.inTenant, shown.Name, HaveField("Value", BeEquivalentTo(7)), HaveField("GlobalDefault", false))
	await[*nodev1.RuntimeClass](s.inTenant, shown.Name, HaveField("Handler", "gvisor"), HaveField("Scheduling", runtime.Scheduling))
	s.Consistently(func(g Gomega) {
		g.Expect(get[*nodev1.RuntimeClass](s.inTenant, own.Name)()).To(HaveField("Handler", "mine"))
		g.Expect(absent[*schedulingv1.PriorityClass](strict.inTenant, shown.Name)()).To(BeTrue())
		g.Expect(absent[*nodev1.RuntimeClass](strict.inTenant, shown.Name)()).To(BeTrue())
	}).Should(Succeed())

	s.inSuper.remove(priority)
	s.Eventually(absent[*schedulingv1.PriorityClass](s.inTenant, shown.Name)).Should(BeTrue())
}
