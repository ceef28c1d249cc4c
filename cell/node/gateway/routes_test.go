package gateway

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func TestATunnelLeadsOnlyToAServicesOwnEndpoints(t *testing.T) {
	const selector = "endpointslice-controller.k8s.io"
	up, draining, down := discoveryv1.EndpointConditions{}, discoveryv1.EndpointConditions{Ready: new(false), Serving: new(true)}, discoveryv1.EndpointConditions{Ready: new(false)}
	slice := func(manager, port, address string, state discoveryv1.EndpointConditions) (s discoveryv1.EndpointSlice) {
		s.Labels, s.Ports = map[string]string{discoveryv1.LabelManagedBy: manager}, []discoveryv1.EndpointPort{{Name: &port, Port: new(int32(5353))}}
		s.Endpoints = []discoveryv1.Endpoint{{Addresses: []string{address}, Conditions: state}}
		return s
	}
	type slices = []discoveryv1.EndpointSlice
	for name, c := range map[string]struct {
		tenant, clusterIP string
		slices            slices
		want              string
	}{
		"ready":        {"red", "10.0.0.1", slices{slice(selector, "dns", "10.1.0.1", up), slice(selector, "dns", "10.1.0.2", draining)}, "map[{udp 10.0.0.1:53}:[10.1.0.1:5353]]"},
		"draining":     {"red", "10.0.0.1", slices{slice(selector, "dns", "10.1.0.1", down), slice(selector, "dns", "10.1.0.2", draining)}, "map[{udp 10.0.0.1:53}:[10.1.0.2:5353]]"},
		"a proxy port": {"red", "10.0.0.1", slices{slice(keys.CellSliceManager, "dns", "10.1.0.1", up)}, "map[{udp 10.0.0.1:53}:[10.1.0.1:5353]]"},
		"another port": {"red", "10.0.0.1", slices{slice(selector, "metrics", "10.1.0.1", up)}, "map[{udp 10.0.0.1:53}:[]]"},
		"hand-written": {"red", "10.0.0.1", slices{slice(keys.SliceManager, "dns", "10.1.0.1", up)}, "map[{udp 10.0.0.1:53}:[]]"},
		"an admin's":   {"", "10.0.0.1", slices{slice("", "dns", "10.1.0.1", up)}, "map[{udp 10.0.0.1:53}:[10.1.0.1:5353]]"},
		"headless":     {"red", "None", slices{slice(selector, "dns", "10.1.0.1", up)}, "map[{udp 10.1.0.1:5353}:[10.1.0.1:5353]]"},
		"IPv6":         {"red", "fd00::1", slices{slice(selector, "dns", "fd00::2", up)}, "map[]"},
	} {
		service := &corev1.Service{Spec: corev1.ServiceSpec{
			ClusterIP: c.clusterIP, ClusterIPs: []string{c.clusterIP}, Ports: []corev1.ServicePort{{Name: "dns", Protocol: corev1.ProtocolUDP, Port: 53}},
		}}
		service.Labels = map[string]string{keys.Tenant: c.tenant}
		NewWithT(t).Expect(fmt.Sprint(routesOf(service, c.slices))).To(Equal(c.want), name)
	}
}
