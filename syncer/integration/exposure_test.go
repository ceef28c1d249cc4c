package integration

import (
	"maps"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const (
	awsInternal       = "service.beta.kubernetes.io/aws-load-balancer-internal"
	awsSecurityGroups = "service.beta.kubernetes.io/aws-load-balancer-security-groups"
	awsType           = "service.beta.kubernetes.io/aws-load-balancer-type"
)

func annotatedBalancer(s *space, name string, annotations map[string]string) *corev1.Service {
	service := netTyped(s.inTenant, name, corev1.ServiceTypeLoadBalancer)
	service.Annotations = annotations
	return service
}

// annotateUnreviewed writes through the status, which the Service webhook does not see. The result is that of a tenant
// that has deleted the webhook, or of a copy that an earlier syncer made without the annotation.
func annotateUnreviewed(s *space, name, key, value string) {
	change(s.inTenant, name, func(service *corev1.Service) { metav1.SetMetaDataAnnotation(&service.ObjectMeta, key, value) }, "status")
}

func TestAnInternalLoadBalancerIsNeverPublic(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	watcher, err := client.NewWithWatch(super.Config, client.Options{Scheme: super.Admin.Scheme()})
	s.Expect(err).NotTo(HaveOccurred())
	history, err := watcher.Watch(s.ctx, &corev1.ServiceList{}, client.InNamespace(s.inSuper.namespace))
	s.Expect(err).NotTo(HaveOccurred())
	defer history.Stop()

	created := annotatedBalancer(s, "created", map[string]string{awsInternal: "true", "meta.helm.sh/release-name": "shop", "prometheus.io/scrape": "true"})
	s.inTenant.create(created, netTyped(s.inTenant, "retyped", corev1.ServiceTypeClusterIP))
	s.Expect(netAgree(s, created).Annotations).NotTo(HaveKey("prometheus.io/scrape"))
	netAgree(s, await[*corev1.Service](s.inTenant, "retyped"))
	netAgree(s, change(s.inTenant, "retyped", func(service *corev1.Service) {
		netRetype(service, corev1.ServiceTypeLoadBalancer)
		service.Annotations = map[string]string{awsInternal: "true", corev1.AnnotationLoadBalancerSourceRangesKey: "192.0.2.0/24"}
	}))
	netAgree(s, change(s.inTenant, "retyped", func(service *corev1.Service) {
		service.Spec.Type, service.Annotations = corev1.ServiceTypeClusterIP, nil
	}))

	s.inTenant.remove(created)
	balanced := map[string]bool{}
	for event := (watch.Event{}); event.Type != watch.Deleted; {
		s.Eventually(history.ResultChan()).Should(Receive(&event))
		if copied := event.Object.(*corev1.Service); copied.Spec.Type == corev1.ServiceTypeLoadBalancer {
			s.Expect(copied.Annotations).To(HaveKeyWithValue(awsInternal, "true"), copied.Name)
			balanced[copied.Name] = true
		}
	}
	s.Expect(balanced).To(HaveLen(2))
}

func TestADeniedUpdateOpensNoLoadBalancer(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	service := annotatedBalancer(s, "web", map[string]string{awsInternal: "true"})
	service.Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/24"}
	s.inTenant.create(service)
	netAgree(s, service)

	// The tenant's server finds the bad selector only after the webhook has reserved the new port.
	service.Annotations, service.Spec.LoadBalancerSourceRanges, service.Spec.Selector["app"] = nil, nil, "not a label"
	service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: "more", Port: 81})
	s.Expect(s.inTenant.Update(s.ctx, service)).To(MatchError(ContainSubstring("spec.selector")))
	s.Expect(get[*corev1.Service](s.inSuper, "web")()).To(And(
		HaveField("Annotations", HaveKeyWithValue(awsInternal, "true")), HaveField("Spec.LoadBalancerSourceRanges", HaveLen(1))))
}

func TestAPublicLoadBalancerIsReplacedWhenItTurnsInternal(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	service := annotatedBalancer(s, "web", nil)
	s.inTenant.create(service)
	public := netAgree(s, service)
	change(s.inSuper, "web", func(copied *corev1.Service) {
		copied.Finalizers = []string{"service.kubernetes.io/load-balancer-cleanup"}
	})

	annotateUnreviewed(s, "web", awsInternal, "true")
	plain := HaveField("Spec", And(HaveField("Type", corev1.ServiceTypeClusterIP), HaveField("ClusterIP", public.Spec.ClusterIP)))
	await[*corev1.Service](s.inSuper, "web", plain)
	s.Consistently(get[*corev1.Service](s.inSuper, "web")).Should(plain)
	change(s.inSuper, "web", func(copied *corev1.Service) { copied.Finalizers = nil })
	await[*corev1.Service](s.inSuper, "web", HaveField("UID", public.UID),
		HaveField("Spec.Type", corev1.ServiceTypeLoadBalancer), HaveField("Annotations", HaveKeyWithValue(awsInternal, "true")))
}

func TestALoadBalancerWhoseAnnotationWouldBeDroppedIsRefused(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	guarded, refused := map[string]string{awsSecurityGroups: "sg-1"}, MatchError(ContainSubstring(awsSecurityGroups))
	s.Expect(s.inTenant.Create(s.ctx, annotatedBalancer(s, "web", guarded))).To(refused)
	service := annotatedBalancer(s, "web", nil)
	s.inTenant.create(service)
	netAgree(s, service)
	service.Annotations = guarded
	s.Expect(s.inTenant.Update(s.ctx, service)).To(refused)

	t.Log("past the webhook, a setting leaves the load balancer as it is")
	change(s.inSuper, "web", func(copied *corev1.Service) {
		copied.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "public.example.com"}}
	}, "status")
	await[*corev1.Service](s.inTenant, "web", HaveField("Status.LoadBalancer.Ingress", HaveLen(1)))
	annotateUnreviewed(s, "web", awsType, "nlb")
	s.Eventually(s.warnings("web")).Should(ContainElement(ContainSubstring(awsType)))
	s.Expect(get[*corev1.Service](s.inSuper, "web")()).To(HaveField("Spec", service.Spec))

	t.Log("and a guard takes it away, until the guard goes")
	annotateUnreviewed(s, "web", awsSecurityGroups, "sg-1")
	await[*corev1.Service](s.inSuper, "web", HaveField("Spec.Type", corev1.ServiceTypeClusterIP), HaveField("Spec.Selector", service.Spec.Selector))
	await[*corev1.Service](s.inTenant, "web", HaveField("Status.LoadBalancer.Ingress", BeEmpty()))
	change(s.inTenant, "web", func(service *corev1.Service) { service.Annotations = nil })
	await[*corev1.Service](s.inSuper, "web", HaveField("Spec.Type", corev1.ServiceTypeLoadBalancer))
}

func TestALoadBalancerThatIsNotExposedKeepsItsAddress(t *testing.T) {
	t.Parallel()
	const certificate, ranges = "service.beta.kubernetes.io/aws-load-balancer-ssl-cert", corev1.AnnotationLoadBalancerSourceRangesKey
	s := newSpace(t, hardened)
	for _, c := range []struct {
		name, address, sent string
		annotations         map[string]string
	}{
		{"private", "10.1.2.3", awsInternal, map[string]string{awsInternal: "true"}},
		{"pooled", "10.1.2.4", awsInternal, map[string]string{awsInternal: "true", "metallb.io/address-pool": "office"}},
		{"public", "192.0.2.1", ranges, map[string]string{ranges: "198.51.100.0/24", certificate: "arn"}},
	} {
		service := annotatedBalancer(s, c.name, nil)
		s.inTenant.create(service)
		netAgree(s, service)
		// With the finalizer, a load balancer that was withdrawn would stay so.
		change(s.inSuper, c.name, func(copied *corev1.Service) {
			copied.Finalizers = []string{"service.kubernetes.io/load-balancer-cleanup"}
		})
		change(s.inSuper, c.name, func(copied *corev1.Service) {
			copied.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: c.address}}
		}, "status")
		await[*corev1.Service](s.inTenant, c.name, HaveField("Status.LoadBalancer.Ingress", HaveLen(1)))
		change(s.inTenant, c.name, func(service *corev1.Service) { maps.Copy(service.Annotations, c.annotations) }, "status")
		await[*corev1.Service](s.inSuper, c.name, HaveField("Annotations", HaveKey(c.sent)), HaveField("Spec", service.Spec))

		change(s.inTenant, c.name, func(service *corev1.Service) { service.Annotations = nil })
		await[*corev1.Service](s.inSuper, c.name, HaveField("Annotations", Not(HaveKey(c.sent))), HaveField("Spec", service.Spec))
		change(s.inSuper, c.name, func(copied *corev1.Service) { copied.Finalizers = nil })
	}
}

func TestClassesAndAnnotationsUnderAProfileOfItsOwn(t *testing.T) {
	t.Parallel()
	own := ownTenant(t, infrav1.TenantProfileSpec{Classes: infrav1.Classes{Ingress: infrav1.Patterns{"shared"}}})
	s := newSpace(t, own)

	t.Log("an Ingress is served only with its guards")
	const auth, https = "nginx.ingress.kubernetes.io/auth-url", "nginx.ingress.kubernetes.io/force-ssl-redirect"
	open, closed := netIngress(s, "open", "shared"), netIngress(s, "closed", "shared")
	open.Annotations, closed.Annotations = map[string]string{https: "true", "helm.sh/hook": "test"}, map[string]string{auth: "https://login.example.com"}
	s.inTenant.create(open, closed)
	await[*networkingv1.Ingress](s.inSuper, "open", HaveField("Annotations", HaveKeyWithValue(https, "true")))
	netServeIngress(s.inSuper, "open", networkingv1.IngressLoadBalancerIngress{Hostname: "public.example.com"})
	await[*networkingv1.Ingress](s.inTenant, "open", HaveField("Status.LoadBalancer.Ingress", HaveLen(1)))
	const scheme = "alb.ingress.kubernetes.io/scheme"
	served := await[*networkingv1.Ingress](s.inSuper, "open")
	change(s.inTenant, "open", func(i *networkingv1.Ingress) {
		i.Annotations[scheme], i.Annotations["alb.ingress.kubernetes.io/listen-ports"] = "internal", `[{"HTTPS": 443}]`
	})
	await[*networkingv1.Ingress](s.inSuper, "open", HaveField("UID", served.UID), HaveField("Annotations", HaveKey(scheme)))
	change(s.inTenant, "open", func(i *networkingv1.Ingress) { i.Annotations[auth] = closed.Annotations[auth] })
	await[*networkingv1.Ingress](s.inTenant, "open", HaveField("Status.LoadBalancer.Ingress", BeEmpty()))
	for _, name := range []string{"open", "closed"} {
		s.Eventually(s.warnings(name)).Should(ContainElement(ContainSubstring(auth)))
		s.Expect(absent[*networkingv1.Ingress](s.inSuper, name)()).To(BeTrue(), name)
	}

	t.Log("and with those of its Services")
	backend, fronted := netService(s.inTenant, "backend"), netIngress(s, "fronted", "shared")
	fronted.Spec.Rules[0].HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{
		Path: "/", PathType: new(networkingv1.PathTypePrefix),
		Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: "backend", Port: networkingv1.ServiceBackendPort{Number: 80}}},
	}}}
	backend.Annotations = map[string]string{awsType: "nlb"}
	s.inTenant.create(backend, fronted)
	await[*networkingv1.Ingress](s.inSuper, "fronted")
	change(s.inTenant, "backend", func(service *corev1.Service) { service.Annotations["alb.ingress.kubernetes.io/auth-type"] = "oidc" })
	s.Eventually(s.warnings("fronted")).Should(ContainElement(ContainSubstring("auth-type")))
	s.Expect(absent[*networkingv1.Ingress](s.inSuper, "fronted")()).To(BeTrue())
	change(s.inTenant, "backend", func(service *corev1.Service) { service.Annotations = nil })
	await[*networkingv1.Ingress](s.inSuper, "fronted")

	t.Log("a load balancer's class must be listed")
	service := annotatedBalancer(s, "web", nil)
	service.Spec.LoadBalancerClass = new("example.com/costly")
	s.inTenant.create(service)
	ofClass := func(class string) OmegaMatcher { return HaveField("Spec.LoadBalancerClass", HaveValue(Equal(class))) }
	s.Eventually(s.warnings("web")).Should(ContainElement(ContainSubstring("spec.loadBalancerClass")))
	s.Expect(get[*corev1.Service](s.inSuper, "web")()).To(ofClass(keys.UnservedClass))

	s.changeProfile(func(p *infrav1.TenantProfileSpec) {
		p.Classes.LoadBalancer, p.Metadata.AllowedAnnotations = infrav1.Patterns{"example.com/*"}, infrav1.Patterns{auth}
	})
	await[*corev1.Service](s.inSuper, "web", ofClass("example.com/costly"))
	await[*networkingv1.Ingress](s.inSuper, "closed", HaveField("Annotations", HaveKey(auth)))

	t.Log("what is served with its guards stays when the profile is tightened")
	s.changeProfile(func(p *infrav1.TenantProfileSpec) {
		p.Classes.LoadBalancer, p.Metadata.AllowedAnnotations, p.Metadata.DeniedLabels = nil, nil, infrav1.Patterns{"old"}
	})
	s.Eventually(func() (*corev1.Service, error) {
		change(s.inTenant, "web", func(service *corev1.Service) { service.Labels = map[string]string{"old": "", "new": ""} })
		return get[*corev1.Service](s.inSuper, "web")()
	}).Should(And(HaveField("Labels", And(HaveKey("new"), Not(HaveKey("old")))), ofClass("example.com/costly")))
	s.Consistently(get[*networkingv1.Ingress](s.inSuper, "closed")).Should(HaveField("Annotations", HaveKey(auth)))
}
