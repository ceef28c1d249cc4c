package integration

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const netWebhookName = "nested-services"

type netWebhook = admissionv1.MutatingWebhookConfiguration

func TestServiceWebhookRefusesAnotherTenantsSignature(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	config := await[*netWebhook](s.inTenant, netWebhookName).Webhooks[0].ClientConfig
	roots := x509.NewCertPool()
	s.Expect(roots.AppendCertsFromPEM(config.CABundle)).To(BeTrue())
	caller := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	status := func(url string) int {
		request, err := http.NewRequestWithContext(s.ctx, http.MethodPost, url, strings.NewReader("{}"))
		s.Expect(err).NotTo(HaveOccurred())
		response, err := caller.Do(request)
		s.Expect(err).NotTo(HaveOccurred())
		s.Expect(response.Body.Close()).To(Succeed())
		return response.StatusCode
	}
	s.Expect(status(*config.URL)).To(Equal(http.StatusOK))
	s.Expect(status(strings.Replace(*config.URL, hardened.ID, trusted.ID, 1))).To(Equal(http.StatusForbidden))
	s.Expect(status((*config.URL)[:strings.LastIndex(*config.URL, "/")])).To(Equal(http.StatusForbidden))
}

func TestServicesThatGotPastAStoppedSyncerAreRepaired(t *testing.T) {
	s := newSpace(t, ownTenant(t, infrav1.TenantProfileSpec{}))
	other := netTyped(s.inSuper, "other", corev1.ServiceTypeNodePort)
	second := netService(s.inSuper, "second")
	s.inSuper.create(other, second)
	settled := netTyped(s.inTenant, "settled", corev1.ServiceTypeNodePort)
	s.inTenant.create(settled)
	untouched := netAgree(s, settled)

	s.Expect(running.stop()).To(Succeed())
	func() {
		defer func() { s.Expect(running.start()).To(Succeed()) }()
		s.Expect(s.inTenant.Create(s.ctx, netService(s.inTenant, "closed"))).To(MatchError(ContainSubstring("failed calling webhook")))
		settled = change(s.inTenant, "settled", func(service *corev1.Service) { service.Finalizers = []string{"example.com/keep"} })

		s.inTenant.remove(await[*netWebhook](s.inTenant, netWebhookName))
		wrong := netTyped(s.inTenant, "wrong", corev1.ServiceTypeNodePort)
		wrong.Spec.ClusterIP, wrong.Spec.Ports[0].NodePort = other.Spec.ClusterIP, other.Spec.Ports[0].NodePort
		s.Eventually(func() error { return s.inTenant.Create(s.ctx, wrong) }).Should(Succeed())

		// This is how a syncer that is killed in the middle of a repair leaves a Service.
		midway := netTyped(s.inTenant, "midway", corev1.ServiceTypeClusterIP)
		midway.Spec.ClusterIP = second.Spec.ClusterIP
		saved, err := json.Marshal(midway.Spec)
		s.Expect(err).NotTo(HaveOccurred())
		midway.Annotations = map[string]string{keys.Repair: string(saved)}
		midway.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "repairing.invalid"}

		external := netService(s.inTenant, "external")
		external.Spec.ClusterIP, external.Spec.ExternalIPs = second.Spec.ClusterIP, []string{"203.0.113.9"}
		s.inTenant.create(midway, external)
	}()

	await[*netWebhook](s.inTenant, netWebhookName)
	for name, kind := range map[string]corev1.ServiceType{"wrong": corev1.ServiceTypeNodePort, "midway": corev1.ServiceTypeClusterIP} {
		netAgree(s, await[*corev1.Service](s.inTenant, name, HaveField("Spec.Type", kind), HaveField("Spec.Selector", HaveKey("app")),
			HaveField("Spec.ClusterIP", Not(BeElementOf(other.Spec.ClusterIP, second.Spec.ClusterIP))), HaveField("Annotations", BeEmpty())))
	}
	s.Eventually(s.warnings("external")).Should(ContainElement(HavePrefix("spec.externalIPs")))
	s.Expect(absent[*corev1.Service](s.inSuper, "external")()).To(BeTrue())
	s.Expect(netAgree(s, settled)).To(Equal(untouched))
}

func TestServicesOfOursAndTheirWebhookComeBack(t *testing.T) {
	t.Parallel()
	s := newSpace(t, ownTenant(t, infrav1.TenantProfileSpec{}))
	standard, _ := netIn(s, metav1.NamespaceDefault)
	system, superSystem := netIn(s, metav1.NamespaceSystem)
	dns := await[*corev1.Service](superSystem, "kube-dns")
	for name, builtin := range map[string]struct {
		in      side
		address string
		port    int32
	}{"kubernetes": {standard, s.tenant.address, 443}, "kube-dns": {system, dns.Spec.ClusterIP, 53}} {
		restored := func() *corev1.Service {
			return await[*corev1.Service](builtin.in, name, HaveField("Spec", And(
				HaveField("Type", corev1.ServiceTypeClusterIP), HaveField("ClusterIP", builtin.address),
				HaveField("Selector", BeEmpty()), HaveField("Ports", HaveEach(HaveField("Port", builtin.port))))))
		}
		restored()
		for _, edit := range []func(*corev1.ServiceSpec){
			func(spec *corev1.ServiceSpec) { spec.Ports[0].Port = 1 },
			func(spec *corev1.ServiceSpec) { spec.Selector = map[string]string{"app": "mine"} },
			func(spec *corev1.ServiceSpec) { spec.Type = corev1.ServiceTypeLoadBalancer },
			func(spec *corev1.ServiceSpec) {
				*spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "example.com"}
			},
		} {
			change(builtin.in, name, func(service *corev1.Service) { edit(&service.Spec) })
			restored()
		}
		builtin.in.remove(restored())
		restored()
	}
	s.Expect(get[*corev1.Service](superSystem, "kube-dns")()).To(HaveField("UID", dns.UID))

	registered := await[*netWebhook](s.inTenant, netWebhookName)
	change(s.inTenant, netWebhookName, func(c *netWebhook) { c.Labels, c.Webhooks[0].FailurePolicy = nil, new(admissionv1.Ignore) })
	await[*netWebhook](s.inTenant, netWebhookName, HaveField("Webhooks", registered.Webhooks))
	s.inTenant.remove(registered)
	await[*netWebhook](s.inTenant, netWebhookName, HaveField("Webhooks", registered.Webhooks))
}
