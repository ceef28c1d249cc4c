package integration

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

const netClassAnnotation = "kubernetes.io/ingress.class"

func netIngress(s *space, name, class string) *networkingv1.Ingress {
	ingress := &networkingv1.Ingress{ObjectMeta: s.inTenant.named(name), Spec: networkingv1.IngressSpec{
		Rules: []networkingv1.IngressRule{{Host: name + "." + s.inTenant.namespace + ".example.com"}},
	}}
	if class != "" {
		ingress.Spec.IngressClassName = &class
	}
	return ingress
}

func netIngressClass(name string) *networkingv1.IngressClass {
	return &networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: networkingv1.IngressClassSpec{Controller: "example.com/ingress"}}
}

func netServeIngress(in side, name string, addresses ...networkingv1.IngressLoadBalancerIngress) {
	change(in, name, func(i *networkingv1.Ingress) { i.Status.LoadBalancer.Ingress = addresses }, "status")
}

func TestIngressIsCopiedWithItsSecretUntilTheTenantServesItsClass(t *testing.T) {
	t.Parallel()
	s := newSpace(t, trusted)
	// The name is one that must be mapped.
	secret, class := mapping.Own("dns"), s.inTenant.namespace
	ingress := netIngress(s, "web", class)
	ingress.Spec.TLS = []networkingv1.IngressTLS{{SecretName: secret}, {Hosts: []string{"example.com"}}}
	s.inTenant.create(ingress, &corev1.Secret{
		ObjectMeta: s.inTenant.named(secret), Type: corev1.SecretTypeTLS, StringData: map[string]string{"tls.crt": "c", "tls.key": "k"},
	})
	await[*networkingv1.Ingress](s.inSuper, "web",
		HaveField("Spec.TLS", HaveExactElements(HaveField("SecretName", mapping.Data(secret)), HaveField("SecretName", ""))))
	await[*corev1.Secret](s.inSuper, mapping.Data(secret), HaveField("Type", corev1.SecretTypeTLS))

	// Until the super cluster serves it, the status is the tenant's to write.
	mine, theirs := networkingv1.IngressLoadBalancerIngress{IP: "203.0.113.1"}, networkingv1.IngressLoadBalancerIngress{IP: "203.0.113.2"}
	netServeIngress(s.inTenant, "web", mine)
	s.Consistently(get[*networkingv1.Ingress](s.inTenant, "web")).Should(HaveField("Status.LoadBalancer.Ingress", ConsistOf(mine)))
	netServeIngress(s.inSuper, "web", theirs)
	await[*networkingv1.Ingress](s.inTenant, "web", HaveField("Status.LoadBalancer.Ingress", ConsistOf(theirs)))

	own := netIngressClass(class)
	s.inTenant.create(own)
	s.Eventually(absent[*networkingv1.Ingress](s.inSuper, "web")).Should(BeTrue())
	s.Eventually(absent[*corev1.Secret](s.inSuper, mapping.Data(secret))).Should(BeTrue())
	await[*networkingv1.Ingress](s.inTenant, "web", HaveField("Status.LoadBalancer.Ingress", BeEmpty()), HaveField("Annotations", BeEmpty()))
	s.Expect(s.warnings("web")()).To(BeEmpty())

	s.inTenant.remove(own)
	await[*networkingv1.Ingress](s.inSuper, "web")
	await[*corev1.Secret](s.inSuper, mapping.Data(secret))
}

func TestIngressClassesAreThoseOfTheProfile(t *testing.T) {
	t.Parallel()
	s := newSpace(t, ownTenant(t, infrav1.TenantProfileSpec{Classes: infrav1.Classes{Ingress: infrav1.Patterns{"net-public"}}}))
	public, private := netIngressClass("net-public"), netIngressClass("net-private")
	s.inSuper.create(private, public)
	t.Cleanup(func() {
		s.Expect(s.inSuper.Delete(context.Background(), public)).To(Succeed())
		s.Expect(s.inSuper.Delete(context.Background(), private)).To(Succeed())
	})
	await[*networkingv1.IngressClass](s.inTenant, public.Name, HaveField("Spec.Controller", public.Spec.Controller))
	s.Expect(absent[*networkingv1.IngressClass](s.inTenant, private.Name)()).To(BeTrue())

	annotated := func(name, class string) *networkingv1.Ingress {
		ingress := netIngress(s, name, "")
		ingress.Annotations = map[string]string{netClassAnnotation: class}
		return ingress
	}
	s.inTenant.create(netIngress(s, "named", private.Name), netIngress(s, "classless", ""), annotated("annotated", private.Name),
		netIngress(s, "allowed", public.Name), annotated("old", public.Name))
	await[*networkingv1.Ingress](s.inSuper, "allowed", HaveField("Spec.IngressClassName", HaveValue(Equal(public.Name))))
	await[*networkingv1.Ingress](s.inSuper, "old", HaveField("Annotations", HaveKeyWithValue(netClassAnnotation, public.Name)))
	change(s.inTenant, "allowed", func(i *networkingv1.Ingress) { i.Annotations = map[string]string{netClassAnnotation: private.Name} })
	for name, reason := range map[string]string{
		"named": private.Name, "classless": "without a class", "annotated": netClassAnnotation, "allowed": netClassAnnotation,
	} {
		s.Eventually(s.warnings(name)).Should(ContainElement(ContainSubstring(reason)))
		s.Expect(absent[*networkingv1.Ingress](s.inSuper, name)()).To(BeTrue(), name)
	}

	const marker = networkingv1.AnnotationIsDefaultIngressClass
	change(s.inSuper, public.Name, func(c *networkingv1.IngressClass) { c.Annotations = map[string]string{marker: "true"} })
	await[*networkingv1.IngressClass](s.inTenant, public.Name, HaveField("Annotations", HaveKeyWithValue(marker, "true")))
	await[*networkingv1.Ingress](s.inSuper, "classless", HaveField("Spec.IngressClassName", HaveValue(Equal(public.Name))))
	change(s.inSuper, public.Name, func(c *networkingv1.IngressClass) { c.Annotations = nil })
	await[*networkingv1.IngressClass](s.inTenant, public.Name, HaveField("Annotations", Not(HaveKey(marker))))
	s.Eventually(absent[*networkingv1.Ingress](s.inSuper, "classless")).Should(BeTrue())
}
