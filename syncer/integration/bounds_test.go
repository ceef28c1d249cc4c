package integration

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func manyPorts(count int32) (ports []corev1.ServicePort) {
	for n := range count {
		ports = append(ports, corev1.ServicePort{Name: fmt.Sprint("p", n), Port: 1 + n})
	}
	return ports
}

func TestAServiceOfThousandsOfPortsIsRefused(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	service, refused := netService(s.inTenant, "wide"), MatchError(ContainSubstring("services.ports"))
	service.Spec.Ports = manyPorts(2000)
	s.Expect(s.inTenant.Create(s.ctx, service)).To(refused)
	service = netService(s.inTenant, "wide")
	s.inTenant.create(service)
	service.Spec.Ports = manyPorts(2000)
	s.Expect(s.inTenant.Update(s.ctx, service)).To(refused)
}

func TestEndpointsAreHeldToTheQuota(t *testing.T) {
	t.Parallel()
	s := newSpace(t, ownTenant(t, infrav1.TenantProfileSpec{
		Quota:    corev1.ResourceList{"services.endpoints": resource.MustParse("6")},
		Services: infrav1.ServicePolicy{EndpointRanges: []string{"198.51.100.0/24"}},
	}))
	overQuota := ContainElement(ContainSubstring("services.endpoints=6"))
	label := func(app string, pods ...int) {
		for _, n := range pods {
			name := fmt.Sprint("pod-", n)
			change(s.inTenant, name, func(p *corev1.Pod) { p.Labels = map[string]string{"app": app} })
			await[*corev1.Pod](s.inSuper, name, HaveField("Labels", HaveKeyWithValue("app", app)))
		}
	}
	for n := range 3 {
		s.inTenant.create(s.pod(fmt.Sprint("pod-", n)))
	}
	label("web", 0, 1)

	t.Log("a selector waits for room")
	service := netTyped(s.inTenant, "web", corev1.ServiceTypeClusterIP)
	service.Spec.Ports = manyPorts(5)
	s.inTenant.create(service)
	s.Eventually(s.warnings("web")).Should(overQuota)
	s.Expect(get[*corev1.Service](s.inSuper, "web")()).To(HaveField("Spec.Selector", BeEmpty()))
	label("other", 1)
	netAgree(s, service)

	t.Log("pods that are relabelled cannot take it far past the quota")
	label("web", 1, 2)
	await[*corev1.Service](s.inSuper, "web", HaveField("Spec.Selector", HaveKey(keys.TooManyEndpoints)))
	label("other", 1, 2)
	netAgree(s, service)

	t.Log("a hand-written slice that outgrows it still loses the addresses that have gone")
	s.inTenant.create(netService(s.inTenant, "outside"), netSlice(s.inTenant, "outside", "outside", "198.51.100.1", "198.51.100.2"))
	await[*discoveryv1.EndpointSlice](s.inSuper, "outside", netLeadsTo("198.51.100.1", "198.51.100.2"))
	change(s.inTenant, "outside", func(slice *discoveryv1.EndpointSlice) {
		slice.Endpoints = slice.Endpoints[1:]
		for n := range 10 {
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{fmt.Sprint("198.51.100.", 10+n)}})
		}
	})
	s.Eventually(s.warnings("outside")).Should(overQuota)
	await[*discoveryv1.EndpointSlice](s.inSuper, "outside", netLeadsTo("198.51.100.2"))
}

func TestAServiceFromBeforeTheQuotaKeepsItsEndpoints(t *testing.T) {
	t.Parallel()
	s := newSpace(t, ownTenant(t, infrav1.TenantProfileSpec{PodSecurity: "privileged"}))
	label := func(name, app string) {
		change(s.inTenant, name, func(p *corev1.Pod) { p.Labels = map[string]string{"app": app} })
		await[*corev1.Pod](s.inSuper, name, HaveField("Labels", HaveKeyWithValue("app", app)))
	}
	older, newer := netTyped(s.inTenant, "older", corev1.ServiceTypeClusterIP), netTyped(s.inTenant, "newer", corev1.ServiceTypeClusterIP)
	older.Spec.Ports, older.Spec.Selector, newer.Spec.Selector = manyPorts(10), map[string]string{"app": "older"}, map[string]string{"app": "newer"}
	s.inTenant.create(older, s.pod("a"), s.pod("b"))
	label("a", "older")
	label("b", "none")
	netAgree(s, older)

	s.changeProfile(func(p *infrav1.TenantProfileSpec) {
		p.Quota, p.Metadata.AllowedAnnotations = corev1.ResourceList{"services.endpoints": resource.MustParse("2")}, infrav1.Patterns{"changed"}
	})
	change(s.inTenant, "older", func(service *corev1.Service) { service.Annotations = map[string]string{"changed": ""} })
	await[*corev1.Service](s.inSuper, "older", HaveField("Annotations", HaveKey("changed")))
	s.inTenant.create(newer)
	netAgree(s, newer)
	label("b", "newer")
	await[*corev1.Service](s.inSuper, "newer", HaveField("Spec.Selector", HaveKey(keys.TooManyEndpoints)))
	s.Expect(get[*corev1.Service](s.inSuper, "older")()).To(HaveField("Spec.Selector", older.Spec.Selector))

	t.Log("once it has fitted, it is held to the quota like any other")
	label("a", "none")
	await[*corev1.Service](s.inSuper, "older", HaveField("Annotations", HaveKey(keys.EndpointsCounted)))
	label("a", "older")
	await[*corev1.Service](s.inSuper, "older", HaveField("Spec.Selector", HaveKey(keys.TooManyEndpoints)))
}

func TestAPodWithNoRequestsCountsAndCanBeResized(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	requests := func(cpu string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse("32Mi")}
	}
	s.Expect(s.run(s.pod("bare"), "192.0.2.10").Spec.Containers[0].Resources.Requests).To(BeComparableTo(requests("5m")))
	s.Expect(get[*corev1.Pod](s.inTenant, "bare")()).To(HaveField("Status.QOSClass", corev1.PodQOSBestEffort))

	pod := s.pod("sized")
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}
	s.run(pod, "192.0.2.11")
	change(s.inSuper, "sized", func(p *corev1.Pod) { p.Status.ContainerStatuses[0].Resources = &p.Spec.Containers[0].Resources }, "status")
	await[*corev1.Pod](s.inTenant, "sized", HaveField("Status.ContainerStatuses", ConsistOf(HaveField("Resources", Not(BeNil())))))
	change(s.inTenant, "sized", func(p *corev1.Pod) {
		p.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("200m")
	}, "resize")
	await[*corev1.Pod](s.inSuper, "sized", HaveField("Spec.Containers", ConsistOf(HaveField("Resources.Requests", BeComparableTo(requests("200m"))))))
}

func TestOurPodsOutrankTenants(t *testing.T) {
	t.Parallel()
	_, system := netIn(newSpace(t, hardened), metav1.NamespaceSystem)
	await[*appsv1.Deployment](system, mapping.Own("dns"), HaveField("Spec.Template.Spec.PriorityClassName", names.TenantDNSPriority))

	g, ours := NewWithT(t), &appsv1.DeploymentList{}
	g.Expect(super.Admin.List(t.Context(), ours, client.HasLabels{"app.kubernetes.io/name"})).To(Succeed())
	g.Expect(ours.Items).To(HaveEach(HaveField("Spec.Template.Spec.PriorityClassName", names.ProviderPriority)))
}
