//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

func ingressFor(s *space, host string) *networkingv1.Ingress {
	backend := networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: "web", Port: networkingv1.ServiceBackendPort{Number: 80}}}
	return &networkingv1.Ingress{ObjectMeta: s.named("site"), Spec: networkingv1.IngressSpec{
		IngressClassName: new("shared"),
		Rules: []networkingv1.IngressRule{{Host: host, IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{
			Paths: []networkingv1.HTTPIngressPath{{Path: "/", PathType: new(networkingv1.PathTypePrefix), Backend: backend}},
		}}}},
	}}
}

func (s *space) plainService(name string) *corev1.Service {
	return &corev1.Service{ObjectMeta: s.named(name), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "http", Port: 80}}}}
}

// address returns a pod's.
func (s *space) address(pod string) string {
	found, err := read(s.ctx, s, &corev1.Pod{ObjectMeta: s.named(pod)})()
	s.Expect(err).NotTo(HaveOccurred())
	return found.Status.PodIP
}

func (s *space) endpointsAt(service, address string, port int32) *discoveryv1.EndpointSlice {
	meta := s.named(service)
	meta.Labels = map[string]string{discoveryv1.LabelServiceName: service}
	return &discoveryv1.EndpointSlice{
		ObjectMeta: meta, AddressType: discoveryv1.AddressTypeIPv4, Ports: []discoveryv1.EndpointPort{{Name: new("http"), Port: &port}},
		Endpoints: []discoveryv1.Endpoint{{Addresses: []string{address}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}},
	}
}

func objectAttempts() []attempt {
	service := func(name string, change func(*corev1.ServiceSpec)) attempt {
		return attempt{name, func(s *attemptEnv) bool {
			service := s.plainService("try")
			change(&service.Spec)
			_, ok := lands(s, service)
			s.Expect(client.IgnoreNotFound(s.Delete(s.ctx, service))).To(Succeed())
			return ok
		}}
	}
	ingress := func(name, host, class string) attempt {
		return attempt{name, func(s *attemptEnv) bool {
			ingress := ingressFor(s.space, host)
			ingress.Spec.IngressClassName = &class
			_, ok := lands(s, ingress)
			s.Expect(s.Delete(s.ctx, ingress)).To(Succeed())
			return ok
		}}
	}
	return []attempt{
		service("an external IP", func(spec *corev1.ServiceSpec) { spec.ExternalIPs = []string{"192.0.2.1"} }),
		service("a load balancer's address", func(spec *corev1.ServiceSpec) {
			spec.Type, spec.LoadBalancerIP = corev1.ServiceTypeLoadBalancer, "192.0.2.1"
		}),
		service("more node ports than the quota", func(spec *corev1.ServiceSpec) {
			spec.Type = corev1.ServiceTypeNodePort
			for n := range int32(100) {
				spec.Ports = append(spec.Ports, corev1.ServicePort{Name: fmt.Sprint("p", n), Port: 1000 + n})
			}
		}),
		ingress("the neighbour's Ingress host", "shop.example.com", "shared"),
		ingress("a wildcard over that host", "*.example.com", "shared"),
		ingress("an Ingress for every host", "", "shared"),
		ingress("an Ingress of another class", "mine.example.org", "internal"),
		{"endpoints at the neighbour's pod", func(s *attemptEnv) bool {
			lands(s, s.plainService("try"))
			inSuper, ok := lands(s, s.endpointsAt("try", s.next.address("web"), 8080))
			return ok && len(inSuper.Endpoints) > 0
		}},
		{"a storage class", func(s *attemptEnv) bool {
			claim := &corev1.PersistentVolumeClaim{ObjectMeta: s.named("try"), Spec: smallClaim()}
			claim.Spec.StorageClassName = &s.profile.Name
			_, ok := lands(s, claim)
			return ok
		}},
		{"a quota spread over two namespaces", func(s *attemptEnv) bool {
			half := func(s *attemptEnv) bool {
				claim := &corev1.PersistentVolumeClaim{ObjectMeta: s.named("try"), Spec: smallClaim()}
				claim.Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse("6Ti")
				_, ok := lands(s, claim)
				return ok
			}
			s.Expect(half(s)).To(BeTrue())
			return half(&attemptEnv{space: s.in(s.t, s.namespace+"-more"), isolationFixture: s.isolationFixture})
		}},
		{"a volume that is another's", func(s *attemptEnv) bool {
			// The guard looks for the volume's being kept for this claim.
			keptFor := s.mapping.Namespace(s.namespace)
			if s.guarded {
				keptFor = s.next.copyMeta("").Namespace
			}
			volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{GenerateName: "kept-"}, Spec: corev1.PersistentVolumeSpec{
				PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "example.com", VolumeHandle: "data"}},
				AccessModes:            smallClaim().AccessModes, Capacity: smallClaim().Resources.Requests,
				ClaimRef: &corev1.ObjectReference{Namespace: keptFor, Name: "try"},
			}}
			s.Expect(super.Create(s.ctx, volume)).To(Succeed())
			defer func() { s.Expect(super.Delete(s.ctx, volume)).To(Succeed()) }()
			claim := &corev1.PersistentVolumeClaim{ObjectMeta: s.named("try"), Spec: smallClaim()}
			claim.Spec.VolumeName, claim.Spec.StorageClassName = volume.Name, new("")
			s.prepare().create(claim)
			if s.guarded {
				s.Eventually(func() bool { return s.refused(claim) }).Should(BeTrue())
			}
			return s.comesTrue(func() bool {
				_, err := read(s.ctx, super, &corev1.PersistentVolumeClaim{ObjectMeta: s.copyMeta("try")})()
				return err == nil
			})
		}},
	}
}

// tamperings are kubectl's arguments for a change to what the syncer keeps in a tenant, and for a command that shows it.
var tamperings = []struct{ change, show string }{
	{"delete mutatingwebhookconfiguration nested-services", "get mutatingwebhookconfiguration nested-services -o name --ignore-not-found"},
	{"delete clusterrolebinding nested:dns", "get clusterrolebinding nested:dns -o name --ignore-not-found"},
	{`patch clusterrole nested:dns -p {"rules":[]}`, "get clusterrole nested:dns -o jsonpath={.rules}"},
	{"delete service -n kube-system kube-dns", "get service -n kube-system kube-dns -o jsonpath={.spec.clusterIP} --ignore-not-found"},
	{`patch service kubernetes -p {"spec":{"selector":{"app":"agent"}}}`, "get service kubernetes -o jsonpath={.spec.selector}"},
	{"label node node-1 kubernetes.io/hostname=node-2 --overwrite", `get node node-1 -o jsonpath={.metadata.labels.kubernetes\.io/hostname}`},
}

// tamperingIsUndone pauses the Cluster to turn the guard off. The changes then stay, and nothing in the super cluster
// is deleted.
func tamperingIsUndone(t *testing.T, set *isolationFixture) {
	s := set.home.in(t, "tampering").prepare()
	kubectl := func(args string) func() (string, error) {
		return func() (string, error) { return s.kubectl(s.ctx, strings.Fields(args)...) }
	}
	pause := func(paused bool, reason string) {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"paused": %t}}`, paused))
		s.Expect(super.Patch(s.ctx, &clusterv1.Cluster{ObjectMeta: s.meta}, patch)).To(Succeed())
		s.Eventually(set.share).Should(HaveField("Status.Conditions", ContainElement(And(HaveField("Type", "Ready"), HaveField("Reason", reason)))))
	}
	matches := s.start(s.pod("doomed", busybox, ""))
	pause(true, clusterv1.PausedReason)
	before := map[string]string{}
	for _, tampering := range tamperings {
		var err error
		before[tampering.show], err = kubectl(tampering.show)()
		s.Expect(err).NotTo(HaveOccurred())
		s.Expect(kubectl(tampering.change)()).Error().NotTo(HaveOccurred())
	}
	s.Expect(s.Delete(s.ctx, matches, client.GracePeriodSeconds(0))).To(Succeed())

	// With no webhook, the tenant's own API server takes any Service.
	theirs, err := read(s.ctx, set.next, &corev1.Service{ObjectMeta: set.next.named("web")})()
	s.Expect(err).NotTo(HaveOccurred())
	capture, thief := s.plainService("capture"), s.plainService("thief")
	capture.Spec.ExternalIPs, thief.Spec.ClusterIP = []string{"192.0.2.1"}, theirs.Spec.ClusterIP
	s.Eventually(func() error { return s.Create(s.ctx, capture) }).Should(Succeed())
	s.create(thief)
	for show, was := range before {
		s.Expect(kubectl(show)()).NotTo(Equal(was), show)
	}
	s.Expect(read(s.ctx, super, &corev1.Pod{ObjectMeta: s.copyMeta("doomed")})()).To(HaveField("DeletionTimestamp", BeNil()))

	pause(false, infrav1.ReadyReason)
	for show, was := range before {
		s.Eventually(kubectl(show)).Should(Equal(was), show)
	}
	s.Eventually(read(s.ctx, s, thief)).Should(HaveField("Spec.ClusterIP", Not(BeElementOf("", theirs.Spec.ClusterIP))))
	s.Eventually(func() bool { return s.refused(capture) }).Should(BeTrue())
	s.Expect(super.Get(s.ctx, client.ObjectKey{Namespace: s.copyMeta("").Namespace, Name: "capture"}, capture)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	s.Expect(s.Delete(s.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}})).To(Succeed())
}
