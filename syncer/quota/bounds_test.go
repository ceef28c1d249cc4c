package quota

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

func copyMeta() metav1.ObjectMeta { return copyOf("a", 1, nil, nil).ObjectMeta }

func sliceOf(ports, endpoints int) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Name: "made-in-super", Labels: map[string]string{keys.Tenant: "one"}},
		Ports:      make([]discoveryv1.EndpointPort, ports),
		Endpoints:  slices.Repeat([]discoveryv1.Endpoint{{Addresses: []string{"192.0.2.1"}}}, endpoints),
	}
}

func TestAConfinedProfileBoundsWhatItDoesNotName(t *testing.T) {
	service := func(ports int, ranges []string, annotated string) *corev1.Service {
		s := &corev1.Service{ObjectMeta: copyMeta(), Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, AllocateLoadBalancerNodePorts: new(false),
			Ports: make([]corev1.ServicePort, ports), LoadBalancerSourceRanges: ranges,
		}}
		s.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey] = annotated
		return s
	}
	cell := copyOf("a", 1, list("cpu", "1m"), list("cpu", "192"))
	cell.Annotations[keys.CellClass], cell.Spec.NodeName = "default", names.CellNode
	trusted := policy.For(&infrav1.ShippedProfiles()[1])

	for _, c := range []struct {
		want string
		obj  client.Object
	}{
		{"services.ports=1k", service(2000, nil, "")},
		{"services.sourceranges=1k", service(10, make([]string, 101), "")},
		{"services.sourceranges=1k", service(10, nil, strings.Repeat("192.0.2.0/24,", 100))},
		{"services.endpoints=10k", sliceOf(100, 101)},
		{"ingresses.rules=1k", &networkingv1.Ingress{ObjectMeta: copyMeta(), Spec: networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{{
			IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{Paths: make([]networkingv1.HTTPIngressPath, 1001)}},
		}}}}},
		{"networkpolicies.entries=50k", &networkingv1.NetworkPolicy{ObjectMeta: copyMeta(), Spec: networkingv1.NetworkPolicySpec{
			Egress: []networkingv1.NetworkPolicyEgressRule{{To: []networkingv1.NetworkPolicyPeer{{IPBlock: &networkingv1.IPBlock{Except: make([]string, 50000)}}}}},
		}}},
		{"requests.nvidia.com/gpu=4", copyOf("a", 1, list("nvidia.com/gpu", "5"), nil)},
		{"requests.hugepages-2Mi=1Gi", copyOf("a", 1, list("hugepages-2Mi", "2Gi"), nil)},
		{"requests.ephemeral-storage=1Ti", copyOf("a", 1, list("ephemeral-storage", "2Ti"), nil)},
		{"requests.cpu=128", cell},
	} {
		g, cost := NewWithT(t), Cost(corev1.Resource("things"), c.obj)
		g.Expect(Check(policy.Policy{}, nil, cost)).To(MatchError(ContainSubstring(c.want)))
		g.Expect(Check(trusted, nil, cost)).To(Succeed())
	}

	snapshots := schema.GroupResource{Group: "snapshot.storage.k8s.io", Resource: "volumesnapshots"}
	one := Cost(snapshots, &metav1.PartialObjectMetadata{ObjectMeta: copyMeta()})
	NewWithT(t).Expect(Check(policy.Policy{}, Amounts{corev1.ResourceName("count/" + snapshots.String()): 100}, one)).To(MatchError(ContainSubstring("=100")))
}

func TestANewPodWaitsWhileEndpointsAreUsedUp(t *testing.T) {
	g, p, groupResource := NewWithT(t), bounded(policy.ServiceEndpoints, "6"), discoveryv1.Resource("endpointslices")
	var ledger Ledger
	ledger.Observe(groupResource, nil, sliceOf(2, 3))
	pod := copyOf("a", 1, nil, nil)
	g.Expect(ledger.Admit(time.Now(), p, pods, nil, pod)).Error().To(MatchError(ContainSubstring("services.endpoints=6")))
	g.Expect(ledger.Admit(time.Now(), p, pods, pod, copyOf("a", 2, list("cpu", "1"), nil))).Error().NotTo(HaveOccurred())
	g.Expect(ledger.Observe(groupResource, sliceOf(2, 3), sliceOf(2, 2))).To(BeTrue())
	g.Expect(ledger.Admit(time.Now(), p, pods, nil, pod)).Error().NotTo(HaveOccurred())
}

func TestAFullQuotaDoesNotKeepOutTheTenantsDNS(t *testing.T) {
	g, p := NewWithT(t), bounded(Bytes, "0")
	var ledger Ledger
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: mapping.Own("dns"), Annotations: map[string]string{keys.Namespace: metav1.NamespaceSystem}}}
	g.Expect(ledger.Admit(time.Now(), p, corev1.Resource("secrets"), nil, secret)).Error().NotTo(HaveOccurred())
	secret.Annotations[keys.UID] = "the tenant's own"
	g.Expect(ledger.Admit(time.Now(), p, corev1.Resource("secrets"), nil, secret)).Error().To(MatchError(ContainSubstring("bytes=0")))
}

func TestMadeUpResourcesAreNotAllShown(t *testing.T) {
	used := Amounts{"requests.zeta.example.com/gpu": 1}
	for i := range 100 {
		used[corev1.ResourceName(fmt.Sprint("requests.example.com/r", i))] = 1
	}
	shown := used.Shown(bounded("requests.zeta.example.com/gpu", "1"))
	NewWithT(t).Expect(shown).To(And(HaveLen(maxShownExtended+1), HaveKey(corev1.ResourceName("requests.zeta.example.com/gpu"))))
}
