package controllers

import (
	"crypto/x509"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/profiles"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/servingcerts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func TestServingCertsAreMadeRenewedAndMended(t *testing.T) {
	g, ns, clock := NewWithT(t), newNamespace(t), clocktesting.NewFakePassiveClock(time.Now())
	get := func(name string) *corev1.Secret {
		secret := &corev1.Secret{}
		g.Expect(provider.Admin.Get(t.Context(), client.ObjectKey{Namespace: ns, Name: name}, secret)).To(Succeed())
		return secret
	}
	// ensure returns the syncer's Secret, after checking that both programs' certificates verify.
	ensure := func() *corev1.Secret {
		g.Expect((&servingcerts.Reconciler{Client: asManager, Namespace: ns, Clock: clock}).Ensure(t.Context())).To(Succeed())
		for _, service := range []string{"nested-syncer", "nested-vn-agent"} {
			data := get(service + "-tls").Data
			g.Expect(data["ca.crt"]).To(Equal(get(names.ServingAuthority).Data["tls.crt"]))
			roots, err := certutil.NewPoolFromBytes(data["ca.crt"])
			g.Expect(err).NotTo(HaveOccurred())
			certs, err := certutil.ParseCertsPEM(data["tls.crt"])
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(certs[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: service + "." + ns + ".svc", CurrentTime: clock.Now()})).NotTo(BeEmpty())
		}
		return get("nested-syncer-tls")
	}
	first := ensure()
	g.Expect(first.Data["hmac.key"]).To(HaveLen(32))
	g.Expect(get("nested-vn-agent-tls").Data).NotTo(HaveKey("hmac.key"))
	g.Expect(ensure().ResourceVersion).To(Equal(first.ResourceVersion))

	clock.SetTime(clock.Now().AddDate(12, 0, 0))
	g.Expect(ensure().Data["hmac.key"]).To(Equal(first.Data["hmac.key"]))

	g.Expect(provider.Admin.Delete(t.Context(), get(names.ServingAuthority))).To(Succeed())
	g.Expect(ensure().Data["hmac.key"]).To(Equal(first.Data["hmac.key"]))
}

func TestShippedProfilesLeaveAnExistingOneAlone(t *testing.T) {
	g := NewWithT(t)
	g.Expect(provider.Admin.DeleteAllOf(t.Context(), &v1alpha1.TenantProfile{})).To(Succeed())
	edited := v1alpha1.ShippedProfiles()[0].DeepCopy()
	edited.Labels = map[string]string{"edited": "yes"}
	g.Expect(provider.Admin.Create(t.Context(), edited)).To(Succeed())

	g.Expect(profiles.Installer{Client: asManager}.Start(t.Context())).To(Succeed())
	list := &v1alpha1.TenantProfileList{}
	g.Expect(provider.Admin.List(t.Context(), list)).To(Succeed())
	g.Expect(list.Items).To(ConsistOf(HaveField("Name", "default"), HaveField("Name", "trusted")))
	g.Expect(list.Items).To(ContainElement(HaveField("ResourceVersion", edited.ResourceVersion)))
}
