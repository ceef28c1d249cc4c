package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// netService returns a selectorless Service with one port, to be changed and then created.
func netService(in side, name string) *corev1.Service {
	return &corev1.Service{ObjectMeta: in.named(name), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "http", Port: 80}}}}
}

// netSlice returns a slice as the mirroring controller makes one of hand-written Endpoints.
func netSlice(in side, name, service string, addresses ...string) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: in.named(name), AddressType: discoveryv1.AddressTypeIPv4,
		Ports: []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}},
	}
	slice.Labels = map[string]string{
		discoveryv1.LabelServiceName: service, discoveryv1.LabelManagedBy: "endpointslicemirroring-controller.k8s.io",
	}
	for _, address := range addresses {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{address}})
	}
	return slice
}

func netLeadsTo(addresses ...string) OmegaMatcher {
	return WithTransform(func(slice *discoveryv1.EndpointSlice) (named []string) {
		for _, endpoint := range slice.Endpoints {
			named = append(named, endpoint.Addresses...)
		}
		return named
	}, ConsistOf(addresses))
}

func TestEndpointSliceFollowsTheTenantsOwnPods(t *testing.T) {
	t.Parallel()
	const first, second, neighbours, forged = "198.51.100.201", "198.51.100.202", "198.51.100.203", "198.51.100.204"
	s, neighbour := newSpace(t, hardened), newSpace(t, trusted)
	neighbour.run(neighbour.pod("theirs"), neighbours)
	s.inTenant.create(s.pod("liar"))
	change(s.inTenant, "liar", func(p *corev1.Pod) { p.Status.PodIP, p.Status.PodIPs = forged, []corev1.PodIP{{IP: forged}} }, "status")

	// The slice comes before its Service, and that before the pods.
	slice := netSlice(s.inTenant, "db-1", "db", first, second, neighbours, forged)
	slice.Endpoints[0].TargetRef = &corev1.ObjectReference{Kind: "Pod", Namespace: s.inTenant.namespace, Name: "first"}
	s.inTenant.create(slice, netService(s.inTenant, "db"))
	await[*discoveryv1.EndpointSlice](s.inSuper, "db-1", netLeadsTo(), HaveField("Ports", slice.Ports),
		HaveField("Labels", HaveKeyWithValue(discoveryv1.LabelManagedBy, keys.SliceManager)),
		HaveField("Labels", HaveKeyWithValue(discoveryv1.LabelServiceName, "db")))
	s.Eventually(s.warnings("db-1")).Should(ContainElement(ContainSubstring(neighbours)))

	pod := s.run(s.pod("first"), first)
	s.run(s.pod("second"), second)
	copied := await[*discoveryv1.EndpointSlice](s.inSuper, "db-1", netLeadsTo(first, second))
	s.Expect(copied.Endpoints[0].TargetRef).To(Equal(&corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: "first", UID: pod.UID}))

	change(s.inSuper, "second", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }, "status")
	await[*discoveryv1.EndpointSlice](s.inSuper, "db-1", netLeadsTo(first))
	s.inSuper.remove(pod, client.GracePeriodSeconds(0))
	await[*discoveryv1.EndpointSlice](s.inSuper, "db-1", netLeadsTo())

	s.inTenant.remove(netService(s.inTenant, "db"))
	s.Eventually(absent[*discoveryv1.EndpointSlice](s.inSuper, "db-1")).Should(BeTrue())
}

func TestEndpointSliceMayNameAnAllowedRange(t *testing.T) {
	t.Parallel()
	s := newSpace(t, trusted)
	slice := netSlice(s.inTenant, "db-1", "db", "203.0.113.7")
	s.inTenant.create(netService(s.inTenant, "db"), slice)
	await[*discoveryv1.EndpointSlice](s.inSuper, "db-1", netLeadsTo("203.0.113.7"))
	s.inTenant.remove(slice)
	s.Eventually(absent[*discoveryv1.EndpointSlice](s.inSuper, "db-1")).Should(BeTrue())
}

// netIn returns the two sides of one of the tenant's built-in namespaces.
func netIn(s *space, namespace string) (inTenant, inSuper side) {
	inTenant, inSuper = s.inTenant, s.inSuper
	inTenant.namespace, inSuper.namespace = namespace, s.tenant.Namespace(namespace)
	return inTenant, inSuper
}

func TestEndpointSlicesOfSelectorsAndBuiltinServicesAreNotCopied(t *testing.T) {
	t.Parallel()
	s := newSpace(t, trusted)
	system, superSystem := netIn(s, metav1.NamespaceSystem)
	standard, superStandard := netIn(s, metav1.NamespaceDefault)
	generated := netSlice(s.inTenant, "generated", "web", "203.0.113.8")
	generated.Labels[discoveryv1.LabelManagedBy] = "endpointslice-controller.k8s.io"
	s.inTenant.create(netService(s.inTenant, "web"), generated,
		netSlice(system, "extra", "kube-dns", "203.0.113.8"), netSlice(standard, "extra", "kubernetes", "203.0.113.8"),
		netSlice(s.inTenant, "written", "web", "203.0.113.8"))
	await[*discoveryv1.EndpointSlice](s.inSuper, "written")
	s.Consistently(func() []bool {
		return []bool{
			absent[*discoveryv1.EndpointSlice](s.inSuper, "generated")(),
			absent[*discoveryv1.EndpointSlice](superSystem, "extra")(),
			absent[*discoveryv1.EndpointSlice](superStandard, "extra")(),
		}
	}).Should(HaveEach(BeTrue()))
}
