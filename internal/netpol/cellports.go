package netpol

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// CellProxyPorts allows traffic to the cell node's proxy ports, which lead to tunnelled pods. The cell node checks each
// caller. It returns nothing for a profile that allows no cells.
func CellProxyPorts(profile *infrav1.TenantProfileSpec) []Grant {
	placements := append([]infrav1.Placement{profile.Placement.Default}, profile.Placement.Allowed...)
	if !slices.Contains(placements, infrav1.PlaceCell) && !slices.Contains(placements, infrav1.PlaceBurst) {
		return nil
	}
	ports := append(Ports(corev1.ProtocolTCP, names.FirstCellProxyPort), Ports(corev1.ProtocolUDP, names.FirstCellProxyPort)...)
	for i := range ports {
		ports[i].EndPort = new(int32(names.LastCellProxyPort))
	}
	leader := &metav1.LabelSelector{MatchLabels: map[string]string{keys.Leader: names.CellNode}}
	return []Grant{{Pods: []networkingv1.NetworkPolicyPeer{{NamespaceSelector: WithoutLabels(keys.Tenant), PodSelector: leader}}, Ports: ports}}
}
