package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

func TestDNSFollowsTheAddressOfASharedService(t *testing.T) {
	t.Parallel()
	// Any namespace of the super cluster will do.
	home := newSpace(t, hardened).inSuper
	registry, headless := netService(home, "registry"), netService(home, "headless")
	headless.Spec.ClusterIP = corev1.ClusterIPNone
	home.create(registry, headless)
	var spec infrav1.TenantProfileSpec
	for _, name := range []string{"registry", "headless", "missing"} {
		spec.Services.Shared = append(spec.Services.Shared, infrav1.SharedService{Namespace: home.namespace, Name: name})
	}
	s := newSpace(t, ownTenant(t, spec))
	_, system := netIn(s, metav1.NamespaceSystem)
	resolves := func(hosts string) {
		await[*corev1.ConfigMap](system, mapping.Own("dns"), HaveField("Data", HaveKeyWithValue("hosts", hosts)))
	}
	name := " registry." + home.namespace + ".svc.cluster.local\n"
	resolves(registry.Spec.ClusterIP + name)
	before := await[*appsv1.Deployment](system, mapping.Own("dns"))

	own, _ := netIn(s, home.namespace)
	own.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: home.namespace}}, netService(own, "registry"))
	resolves("")
	await[*appsv1.Deployment](system, mapping.Own("dns"), HaveField("Spec.Template.Annotations", Not(Equal(before.Spec.Template.Annotations))))
	own.remove(netService(own, "registry"))
	resolves(registry.Spec.ClusterIP + name)

	// The old address is held, so that the new one differs.
	squatter, moved := netService(home, "squatter"), netService(home, "registry")
	squatter.Spec.ClusterIP = registry.Spec.ClusterIP
	home.remove(registry)
	home.create(squatter, moved)
	resolves(moved.Spec.ClusterIP + name)
}

func TestDNSEndpointsAreShown(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	system, superSystem := netIn(s, metav1.NamespaceSystem)
	// The super cluster's controller passes a Service's labels on.
	slice := netSlice(superSystem, "kube-dns-abcde", "kube-dns", "198.51.100.210")
	slice.Labels[keys.Tenant], slice.Labels[keys.Shard] = hardened.ID, "0"
	slice.Endpoints[0].TargetRef = &corev1.ObjectReference{Kind: "Pod", Namespace: superSystem.namespace, Name: "dns"}
	superSystem.create(slice)
	system.remove(await[*discoveryv1.EndpointSlice](system, "kube-dns", netLeadsTo("198.51.100.210")))
	await[*discoveryv1.EndpointSlice](system, "kube-dns", HaveField("Endpoints", ConsistOf(HaveField("TargetRef", BeNil()))),
		HaveField("Labels", HaveKeyWithValue(discoveryv1.LabelServiceName, "kube-dns")))
	superSystem.remove(slice)
	s.Eventually(absent[*discoveryv1.EndpointSlice](system, "kube-dns")).Should(BeTrue())
}

func TestDNSAccessComesBack(t *testing.T) {
	t.Parallel()
	s := newSpace(t, trusted)
	role, binding := await[*rbacv1.ClusterRole](s.inTenant, "nested:dns"), await[*rbacv1.ClusterRoleBinding](s.inTenant, "nested:dns")
	change(s.inTenant, role.Name, func(r *rbacv1.ClusterRole) { r.Labels, r.Rules = nil, nil })
	await[*rbacv1.ClusterRole](s.inTenant, role.Name, HaveField("Rules", role.Rules), HaveField("Labels", role.Labels))
	change(s.inTenant, binding.Name, func(b *rbacv1.ClusterRoleBinding) { b.Labels, b.Subjects = nil, nil })
	await[*rbacv1.ClusterRoleBinding](s.inTenant, binding.Name, HaveField("Subjects", binding.Subjects))

	system, superSystem := netIn(s, metav1.NamespaceSystem)
	secret := await[*corev1.Secret](superSystem, mapping.Own("dns"))
	system.remove(await[*corev1.ServiceAccount](system, "nested-dns"))
	await[*corev1.Secret](superSystem, mapping.Own("dns"), HaveField("Data", Not(Equal(secret.Data))))
}
