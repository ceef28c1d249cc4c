//go:build e2e

package e2e

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

func TestHandWrittenEndpointsAnswer(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	server, caller := s.pod("server", agnhost, webServer), s.pod("client", agnhost, "")
	s.create(server, caller, &corev1.Service{ObjectMeta: s.named("web"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})
	s.awaitReady(server)
	s.awaitReady(caller)
	// Endpoints take the longer way: the tenant mirrors them into a slice.
	endpoints := `{"apiVersion": "v1", "kind": "Endpoints", "metadata": {"name": "web"},
		"subsets": [{"addresses": [{"ip": "` + server.Status.PodIP + `"}], "ports": [{"port": 8080}]}]}`
	s.Expect(s.command(s.ctx, endpoints, "kubectl", "create", "-n", s.namespace, "-f", "-")).To(ContainSubstring("created"))
	s.Eventually(s.sh("client", curl+"http://web/hostname")).Should(Equal("server"))

	dns := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kube-dns"}}
	s.Eventually(read(s.ctx, s, dns)).Should(HaveField("Endpoints", Not(BeEmpty())))
}

func TestASharedServiceResolvesInTheTenant(t *testing.T) {
	t.Parallel()
	g, ctx, home := NewWithT(t), t.Context(), superNamespace(t)
	meta := metav1.ObjectMeta{Namespace: home, Name: "registry", Labels: map[string]string{"app": "registry"}}
	profile := &infrav1.TenantProfile{ObjectMeta: metav1.ObjectMeta{Name: home}}
	profile.Spec.Services.Shared = []infrav1.SharedService{{Namespace: home, Name: meta.Name}}
	ports := []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(8080)}}
	for _, obj := range []client.Object{
		profile,
		&corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: meta.Labels, Ports: ports}},
		&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "private"}, Spec: corev1.ServiceSpec{Ports: ports}},
	} {
		g.Expect(super.Create(ctx, obj)).To(Succeed())
	}
	t.Cleanup(func() { g.Expect(super.Delete(context.Background(), profile)).To(Succeed()) })
	// The namespace's ServiceAccount may be yet to come.
	g.Eventually(func() error {
		return super.Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: podSpec(agnhost, webServer)})
	}).Should(Succeed())
	tenant, err := createTenant(ctx, home, "guest", "--profile", profile.Name)
	g.Expect(err).NotTo(HaveOccurred())

	s := newSpace(t, tenant)
	s.start(s.pod("client", agnhost, ""))
	for _, host := range []string{"registry." + home, "registry." + home + ".svc.cluster.local"} {
		s.Eventually(s.sh("client", curl+"http://"+host+"/hostname")).Should(Equal("registry"), host)
	}
	s.Eventually(s.sh("client", "dig private."+home+".svc.cluster.local")).Should(ContainSubstring("NXDOMAIN"))
}
