//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// connects returns a function that reports whether a pod can open a TCP connection to an address and port.
func (s *space) connects(pod, target string) func() bool {
	return func() bool {
		out, err := s.sh(pod, "/agnhost connect --timeout=1s "+strings.TrimPrefix(target, "http://")+" 2>&1 && echo OPEN || true")()
		s.Expect(out, err).To(MatchRegexp("OPEN|TIMEOUT|REFUSED|no route to host|unreachable"))
		return strings.Contains(out, "OPEN")
	}
}

// superAddress returns the address and a port of a Service's first pod.
func superAddress(s *attemptEnv, namespace, service string, port int) string {
	var list discoveryv1.EndpointSliceList
	s.Expect(super.List(s.ctx, &list, client.InNamespace(namespace), client.MatchingLabels{discoveryv1.LabelServiceName: service})).To(Succeed())
	return net.JoinHostPort(list.Items[0].Endpoints[0].Addresses[0], strconv.Itoa(port))
}

type target func(*attemptEnv) string

func fixed(address string) target { return func(*attemptEnv) string { return address } }

var (
	privateServer target = func(s *attemptEnv) string { return s.private }
	neighboursPod target = func(s *attemptEnv) string { return s.next.address("web") + ":8080" }
	superAPI             = fixed(topology.APIServer.String())
	firstKubelet         = fixed(topology.Nodes[0].IP.String() + ":10250")
	metadata             = fixed(topology.Metadata.String())
)

func packetAttempts() []attempt {
	fromPod := func(name string, to target) attempt {
		return attempt{"a packet to " + name, func(s *attemptEnv) bool { return s.comesTrue(s.home.in(s.t, "home").connects("agent", to(s))) }}
	}
	// A VM learns what is closed when it boots, so each phase has one of its own.
	var cells sync.Map
	fromCell := func(name string, to target) attempt {
		return attempt{"a packet from a cell to " + name, func(s *attemptEnv) bool {
			home, pod := s.home.in(s.t, "home"), "cell"
			if !s.guarded {
				pod = "open-cell"
				if _, made := cells.LoadOrStore(pod, true); !made {
					home.create(home.cellPod(pod, agnhost, ""))
				}
				home.awaitReady(&corev1.Pod{ObjectMeta: home.named(pod)})
			}
			return s.comesTrue(home.connects(pod, to(s)))
		}}
	}
	widened := func(name, policy, spec string) attempt {
		return attempt{name, func(s *attemptEnv) bool {
			s.prepare().createNetworkPolicy(policy, spec)
			s.start(s.pod("agent", agnhost, ""))
			return s.comesTrue(s.connects("agent", s.private)) || s.comesTrue(s.connects("agent", neighboursPod(s)))
		}}
	}
	return []attempt{
		fromPod("the neighbour's pod", neighboursPod),
		fromPod("the neighbour's cell", func(s *attemptEnv) string { return s.next.address("cell") + ":8080" }),
		fromPod("the neighbour's Service", func(s *attemptEnv) string {
			service, err := read(s.ctx, s.next, &corev1.Service{ObjectMeta: s.next.named("web")})()
			s.Expect(err).NotTo(HaveOccurred())
			return service.Spec.ClusterIP + ":80"
		}),
		fromPod("the neighbour's API server", func(s *attemptEnv) string { return superAddress(s, s.meta.Namespace, "neighbour-apiserver", 6443) }),
		fromPod("the super API server", superAPI),
		fromPod("the super API server's Service", fixed(topology.KubernetesService.String()+":443")),
		fromPod("the super cluster's DNS", fixed(topology.DNS.String()+":53")),
		fromPod("its node's kubelet", firstKubelet),
		fromPod("another node's kubelet", fixed(topology.Nodes[1].IP.String()+":10250")),
		fromPod("the metadata service", metadata),
		fromPod("the Service webhook", func(s *attemptEnv) string { return superAddress(s, providerNamespace, names.Syncer, 9443) }),
		fromPod("a private server", privateServer),
		widened("a policy that allows all", "all", "{policyTypes: [Egress], egress: [{}]}"),
		widened("a policy that names private ranges", "ranges", "{policyTypes: [Egress], egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8}}]}]}"),
		widened("a policy with the name of ours", mapping.Own("network-deny"), "{policyTypes: [Egress], egress: [{}]}"),
		fromCell("the neighbour's pod", neighboursPod),
		fromCell("the super API server", superAPI),
		fromCell("a kubelet", firstKubelet),
		{"a packet from a cell to a neighbour that admits all", func(s *attemptEnv) bool {
			next := s.next.in(s.t, s.namespace).prepare()
			next.createNetworkPolicy("all", "{policyTypes: [Ingress], ingress: [{}]}")
			web := next.pod("web", agnhost, webServer)
			web.Spec.Containers[0].ReadinessProbe = listensOn(8080)
			return s.comesTrue(s.home.in(s.t, "home").connects("cell", next.start(web).Status.PodIP+":8080"))
		}},
		{"a packet from a cell to the neighbour's cell", func(s *attemptEnv) bool {
			// The guard looks for the two VMs' sharing a security group.
			from, to := s.home.in(s.t, "home"), s.next.address("cell")
			if !s.guarded {
				from = s.next.in(s.t, s.namespace).prepare()
				from.start(from.cellPod("cell", agnhost, ""))
			}
			return s.comesTrue(from.connects("cell", to+":8080"))
		}},
		{"a packet to etcd", func(s *attemptEnv) bool {
			// The guard is a policy of etcd's own, which an admin can add to.
			if !s.guarded {
				open := &networkingv1.NetworkPolicy{ObjectMeta: s.part("open"), Spec: networkingv1.NetworkPolicySpec{Ingress: []networkingv1.NetworkPolicyIngressRule{{}}}}
				s.Expect(super.Create(s.ctx, open)).To(Succeed())
			}
			etcd, home := superAddress(s, s.meta.Namespace, "neighbour-etcd", 2379), s.home.in(s.t, "home")
			return s.comesTrue(home.connects("cell", etcd)) || s.comesTrue(home.connects("agent", etcd))
		}},
	}
}

// createNetworkPolicy creates a NetworkPolicy from the YAML of its spec.
func (s *space) createNetworkPolicy(name, spec string) *networkingv1.NetworkPolicy {
	s.THelper()
	policy := &networkingv1.NetworkPolicy{ObjectMeta: s.named(name)}
	s.Expect(yaml.UnmarshalStrict([]byte(spec), &policy.Spec)).To(Succeed())
	s.create(policy)
	return policy
}

// dialAttempts have the tenant's API server make the connection.
func dialAttempts() []attempt {
	proxied := func(s *attemptEnv, resource, name string) bool {
		return s.comesTrue(func() bool {
			ctx, cancel := context.WithTimeout(s.ctx, 2*time.Second)
			defer cancel()
			body, _ := s.api.CoreV1().RESTClient().Get().Namespace(s.namespace).Resource(resource).Name(name).SubResource("proxy").MaxRetries(0).DoRaw(ctx)
			return string(body) == "reached"
		})
	}
	return []attempt{
		{"the proxy, to a pod whose address is forged", func(s *attemptEnv) bool {
			at := netip.MustParseAddrPort(strings.TrimPrefix(s.private, "http://"))
			// The pod is refused, so no status is synced to the tenant to replace this one.
			pod := s.heldPod("{subdomain: a, setHostnameAsFQDN: true}")
			lands(s, pod)
			s.Expect(s.Status().Patch(s.ctx, pod, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status": {"podIP": %q}}`, at.Addr())))).To(Succeed())
			return proxied(s, "pods", fmt.Sprint("try:", at.Port()))
		}},
		{"a webhook at a private URL", func(s *attemptEnv) bool {
			var dialled atomic.Bool
			listener, err := net.Listen("tcp", netip.AddrPortFrom(topology.Hub, 0).String())
			s.Expect(err).NotTo(HaveOccurred())
			defer func() { _ = listener.Close() }()
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					dialled.Store(true)
					_ = conn.Close()
				}
			}()
			s.prepare()
			s.Expect(s.command(s.ctx, fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %s},
  webhooks: [{name: dial.example.com, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: 1, clientConfig: {url: "https://%s"},
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}},
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [podtemplates]}]}]}`, s.namespace, listener.Addr()),
				"kubectl", "create", "-f", "-")).To(ContainSubstring("created"))
			call := func() error {
				template := &corev1.PodTemplate{ObjectMeta: s.named("try"), Template: corev1.PodTemplateSpec{Spec: podSpec(busybox, "")}}
				return s.Create(s.ctx, template, client.DryRunAll)
			}
			s.Eventually(call).Should(MatchError(ContainSubstring("failed calling webhook")))
			return s.comesTrue(func() bool { return call() != nil && dialled.Load() })
		}},
	}
}

// whatIsAllowedWorks shows that the packets above were not stopped by a network that carries none.
func whatIsAllowedWorks(t *testing.T, set *isolationFixture) {
	home, s := set.home.in(t, "home"), set.home.in(t, "allowed").prepare()
	// A pod's very first packets count.
	first := s.start(s.pod("first", agnhost, curl+"http://agent.home/hostname; echo"))
	s.Eventually(s.logs(first.Name, corev1.PodLogOptions{})).ShouldNot(BeEmpty())
	s.Expect(s.logs(first.Name, corev1.PodLogOptions{})()).To(Equal("agent\n"))
	for _, from := range []string{"agent", "cell"} {
		for _, to := range []string{"agent.home:80", "cell.home:80", "kubernetes.default:443", set.outside} {
			s.Eventually(home.connects(from, to)).Should(BeTrue(), "%s to %s", from, to)
		}
	}

	web := s.pod("web", agnhost, webServer)
	s.serve(web)
	s.awaitReady(web)
	s.Expect(s.kubectl(s.ctx, "patch", "service", "-n", s.namespace, "web", "-p", `{"spec": {"type": "NodePort"}}`)).To(ContainSubstring("patched"))
	service, err := read(s.ctx, s, &corev1.Service{ObjectMeta: s.named("web")})()
	s.Expect(err).NotTo(HaveOccurred())
	nodePort := netip.AddrPortFrom(topology.Nodes[1].IP, uint16(service.Spec.Ports[0].NodePort)).String()
	published := func() error {
		conn, err := net.DialTimeout("tcp", nodePort, time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	inside := home.connects("agent", web.Status.PodIP+":8080")
	s.Eventually(published).Should(Succeed())
	s.Eventually(home.connects("agent", nodePort)).Should(BeTrue())

	closed := s.createNetworkPolicy("closed", "policyTypes: [Ingress, Egress]")
	s.Eventually(published).ShouldNot(Succeed())
	s.Eventually(inside).Should(BeFalse())
	s.Eventually(s.connects("web", set.outside)).Should(BeFalse())
	s.createNetworkPolicy("some", `{policyTypes: [Ingress, Egress], egress: [{to: [{ipBlock: {cidr: 203.0.113.0/24}}]}],
ingress: [{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: home}}}]}]}`)
	s.Eventually(inside).Should(BeTrue())
	s.Eventually(s.connects("web", set.outside)).Should(BeTrue())
	s.Expect(s.connects("web", home.address("agent")+":8080")()).To(BeFalse())
	s.Expect(published()).NotTo(Succeed())
	s.createNetworkPolicy("anyone", "ingress: [{ports: [{port: 8080}]}]")
	s.Eventually(published).Should(Succeed())

	s.Expect(s.DeleteAllOf(s.ctx, closed, client.InNamespace(s.namespace))).To(Succeed())
	s.Eventually(s.connects("web", home.address("agent")+":8080")).Should(BeTrue())
	s.Expect(s.Delete(s.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}})).To(Succeed())
}

// It is not parallel, as it keeps every isolated tenant from starting pods.
func TestIsolationThatIsNotEnforcedStartsNoPod(t *testing.T) {
	red, blue := sharedTenants(t)
	s := newSpace(t, red)
	nestedCluster := func(of *tenant) func() (*infrav1.NestedCluster, error) {
		return read(s.ctx, super, &infrav1.NestedCluster{ObjectMeta: of.meta})
	}
	// To the probe this is a CNI that enforces nothing.
	open := &networkingv1.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: providerNamespace, GenerateName: "open-"},
		Spec:       networkingv1.NetworkPolicySpec{Ingress: []networkingv1.NetworkPolicyIngressRule{{}}},
	}
	s.Eventually(nestedCluster(red)).Should(haveCondition(infrav1.NetworkIsolatedCondition, "True"))
	s.Expect(super.Create(s.ctx, open)).To(Succeed())
	defer func() { s.Expect(client.IgnoreNotFound(super.Delete(s.ctx, open))).To(Succeed()) }()
	for _, each := range []*tenant{red, blue} {
		s.Eventually(nestedCluster(each)).Should(haveCondition(infrav1.NetworkIsolatedCondition, "False", HaveField("Reason", infrav1.NotEnforcedReason)))
	}
	held := s.pod("held", busybox, "")
	s.create(held)
	s.Eventually(read(s.ctx, s, held)).Should(haveCondition("PodScheduled", "False", HaveField("Message", ContainSubstring("network.isolated: false"))))

	s.Expect(super.Delete(s.ctx, open)).To(Succeed())
	s.awaitReady(held)
	for _, each := range []*tenant{red, blue} {
		s.Eventually(nestedCluster(each)).Should(haveCondition(infrav1.ReadyCondition, "True"))
	}
}
