package podtranslate

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

func TestResolver(t *testing.T) {
	type option = corev1.PodDNSConfigOption
	searches := []string{"shop.svc.acme.test", "svc.acme.test", "acme.test"}
	tenants := &corev1.PodDNSConfig{Nameservers: []string{"192.0.2.53"}, Searches: searches, Options: []option{{Name: "ndots", Value: new("5")}}}
	users := &corev1.PodDNSConfig{
		Nameservers: []string{"192.0.2.1", "192.0.2.2", "192.0.2.3"}, Searches: []string{"acme.test", "corp"}, Options: []option{{Name: "ndots", Value: new("1")}},
	}
	for name, c := range map[string]struct {
		policy, wantPolicy corev1.DNSPolicy
		config, want       *corev1.PodDNSConfig
		hostNetwork        bool
	}{
		"ClusterFirst": {policy: corev1.DNSClusterFirst, wantPolicy: corev1.DNSNone, want: tenants},
		"merged": {policy: corev1.DNSClusterFirst, config: users, wantPolicy: corev1.DNSNone, want: &corev1.PodDNSConfig{
			Nameservers: []string{"192.0.2.53", "192.0.2.1", "192.0.2.2"}, Searches: append(searches, "corp"), Options: users.Options,
		}},
		"None":                    {policy: corev1.DNSNone, config: users, wantPolicy: corev1.DNSNone, want: users},
		"Default":                 {policy: corev1.DNSDefault, wantPolicy: corev1.DNSDefault},
		"on the host's network":   {policy: corev1.DNSClusterFirst, hostNetwork: true, wantPolicy: corev1.DNSDefault},
		"ClusterFirstWithHostNet": {policy: corev1.DNSClusterFirstWithHostNet, hostNetwork: true, wantPolicy: corev1.DNSNone, want: tenants},
	} {
		pod := newPod()
		pod.Spec.DNSPolicy, pod.Spec.DNSConfig, pod.Spec.HostNetwork = c.policy, c.config, c.hostNetwork
		NewWithT(t).Expect(copyOf(trusted, pod).Spec).To(SatisfyAll(HaveField("DNSPolicy", c.wantPolicy), HaveField("DNSConfig", Equal(c.want))), name)
	}
}

func TestVariablesNameTheTenantsAPIServer(t *testing.T) {
	NewWithT(t).Expect(Variables("2001:db8::1")).To(SatisfyAll(
		HaveKeyWithValue("KUBERNETES_SERVICE_HOST", "2001:db8::1"), HaveKeyWithValue("KUBERNETES_PORT", "tcp://[2001:db8::1]:443"),
	))
}

func TestHelperWritesTheFullNameUnderRestrictedSecurity(t *testing.T) {
	g, pod := NewWithT(t), newPod()
	g.Expect(copyOf(hardened, pod).Spec.InitContainers).To(BeEmpty())
	pod.Spec.Subdomain, pod.Spec.InitContainers = "peers", []corev1.Container{{Name: "init"}}
	copied := copyOf(hardened, pod)
	g.Expect(copied.Spec.InitContainers[0].Args).To(ContainElement("peers.shop.svc.acme.test"))
	g.Expect([]corev1.Container{copied.Spec.InitContainers[1], copied.Spec.Containers[0]}).
		To(HaveEach(HaveField("VolumeMounts", ConsistOf(HaveField("MountPath", "/etc/hosts")))))
	copied.Spec.InitContainers, copied.Spec.Containers = copied.Spec.InitContainers[:1], nil
	g.Expect(policy.Policy{TenantProfileSpec: infrav1.TenantProfileSpec{PodSecurity: "restricted"}}.CheckPod(copied)).To(Succeed())
}

func TestHelperHasEnoughMemoryAndKeepsTheQoSClass(t *testing.T) {
	type needs = corev1.ResourceRequirements
	for name, c := range map[string]struct {
		class       corev1.PodQOSClass
		first, want needs
		whole       *needs
	}{
		"best effort": {class: corev1.PodQOSBestEffort},
		"tiny and guaranteed": {
			class: corev1.PodQOSGuaranteed,
			first: needs{Requests: amounts("10m", "8Mi"), Limits: amounts("10m", "8Mi")},
			want:  needs{Requests: amounts("10m", "64Mi"), Limits: amounts("10m", "64Mi")},
		},
		"tiny and burstable": {
			class: corev1.PodQOSBurstable,
			first: needs{Requests: amounts("10m", "4Mi"), Limits: amounts("1", "8Mi")},
			want:  needs{Requests: amounts("10m", "4Mi"), Limits: amounts("250m", "64Mi")},
		},
		"large":            {class: corev1.PodQOSBurstable, first: needs{Requests: amounts("8", "8Gi")}, want: needs{Requests: amounts("250m", "64Mi")}},
		"limited as a pod": {first: needs{Limits: amounts("1", "8Mi")}, whole: &needs{Limits: amounts("1", "8Mi")}},
	} {
		pod := newPod()
		pod.Status.QOSClass, pod.Spec.Containers[0].Resources, pod.Spec.Resources = c.class, c.first, c.whole
		got := helperResources(pod)
		NewWithT(t).Expect(got.String()).To(Equal(c.want.String()), name)
	}
}
