package workload

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
)

const (
	webhookPort = 9443
	kubeletPort = 10250
)

// EtcdPolicy admits to etcd only the control plane's own pods and the manager, and to its metrics the super cluster's.
func (t Tenant) EtcdPolicy(provider string) *networkingv1.NetworkPolicy {
	own := []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{MatchLabels: map[string]string{keys.ControlPlane: names.Label(t.ControlPlane)}}}}
	return t.policy(names.Etcd, networkingv1.NetworkPolicySpec{
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		Ingress: netpol.Ingress(
			netpol.Grant{Pods: append(own, programPods(provider, names.Manager)...), Ports: netpol.Ports(corev1.ProtocolTCP, etcdClientPort, etcdPeerPort)},
			netpol.Grant{Pods: netpol.PlatformPods(), Ports: netpol.Ports(corev1.ProtocolTCP, EtcdHealthPort)},
		),
	})
}

// APIServerPolicy lets the API server dial what it needs and what the grants name, and no more. Through webhooks,
// APIServices and its proxy, it dials whatever its tenant's admin tells it to.
func (t Tenant) APIServerPolicy(provider string, grants ...netpol.Grant) *networkingv1.NetworkPolicy {
	tcp := func(pods []networkingv1.NetworkPolicyPeer, ports ...int32) netpol.Grant {
		return netpol.Grant{Pods: pods, Ports: netpol.Ports(corev1.ProtocolTCP, ports...)}
	}
	needs := []netpol.Grant{
		tcp(netpol.PodsIn(t.Namespace, t.Selector(names.Etcd)), etcdClientPort),
		tcp(netpol.PodsIn(t.Namespace, t.Selector(names.APIServer)), APIServerPort),
		tcp(programPods(provider, names.Syncer), webhookPort),
		tcp(programPods(provider, names.VNAgent), kubeletPort),
		// The resolver may be on the node, and OpenShift's is on 5353. A tenant cannot make an API server speak UDP.
		{Anywhere: true, Ports: netpol.Ports(corev1.ProtocolUDP, 53, 5353)},
		tcp(netpol.PlatformPods(), 53, 5353),
	}
	return t.policy(names.APIServer, networkingv1.NetworkPolicySpec{
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeEgress}, Egress: netpol.Egress(append(needs, grants...)...),
	})
}

func programPods(provider, name string) []networkingv1.NetworkPolicyPeer {
	return netpol.PodsIn(provider, map[string]string{"app.kubernetes.io/name": name})
}

func (t Tenant) policy(component string, spec networkingv1.NetworkPolicySpec) *networkingv1.NetworkPolicy {
	spec.PodSelector.MatchLabels = t.Selector(component)
	return &networkingv1.NetworkPolicy{ObjectMeta: t.Meta(component, component), Spec: spec}
}
