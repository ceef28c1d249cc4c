package gateway

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index/indextest"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/netpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// unreachableConnection is that of a tunnelled cell which takes no view. Its pod's UID is its tenant's id.
func unreachableConnection(g *Gateway, tenant string) *Connection {
	cell := &infrav1.Cell{ObjectMeta: metav1.ObjectMeta{Name: tenant}, Spec: infrav1.CellSpec{TenantID: tenant}}
	cell.Status.Launch, cell.Status.Instance = &infrav1.CellLaunch{Tunnel: true}, &infrav1.CellInstance{}
	cell.Spec.Pod.UID = types.UID(tenant)
	s := newConnection(g, cell, &link.Link{Transport: &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, net.ErrClosed },
	}})
	s.rules.Store(&netpolicy.Rules{})
	return s
}

func TestACellThatHoldsItsViewBackReachesOnlyWhatItsServicesHaveNow(t *testing.T) {
	const clusterIP, first, second = "127.0.1.1", "127.0.0.2", "127.0.0.3"
	type world struct {
		*Gateway
		service *corev1.Service
		slice   *discoveryv1.EndpointSlice
	}
	nothing := func(world) error { return nil }
	move := func(w world) error {
		w.slice.Endpoints[0].Addresses[0] = second
		return w.Client.Update(t.Context(), w.slice)
	}
	for name, c := range map[string]struct {
		clusterIP, request string
		then               func(world) error
		want               string
	}{
		"as it was":           {clusterIP, clusterIP, nothing, first + ":53"},
		"an endpoint by name": {clusterIP, first, nothing, link.ErrNotAllowed.Error()},
		"moved":               {clusterIP, clusterIP, move, second + ":53"},
		"headless":            {corev1.ClusterIPNone, first, nothing, first + ":53"},
		"headless and moved":  {corev1.ClusterIPNone, first, move, link.ErrNotAllowed.Error()},
		"deleted":             {clusterIP, clusterIP, func(w world) error { return w.Client.Delete(t.Context(), w.service) }, link.ErrNotAllowed.Error()},
		"another Service's proxy port": {clusterIP, clusterIP, func(w world) error {
			w.IsForeignPort = func(service client.ObjectKey, to link.Destination) bool {
				return service.Name == "dns" && to == udp(first)
			}
			return nil
		}, "the Service has no endpoints"},
	} {
		t.Run(name, func(t *testing.T) {
			g, meta := NewWithT(t), metav1.ObjectMeta{Namespace: "red", Name: "dns"}
			service := &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
				ClusterIP: c.clusterIP, ClusterIPs: []string{c.clusterIP}, Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolUDP, Port: 53}},
			}}
			slice := &discoveryv1.EndpointSlice{
				ObjectMeta: meta, Ports: []discoveryv1.EndpointPort{{Port: new(int32(53))}}, Endpoints: []discoveryv1.Endpoint{{Addresses: []string{first}}},
			}
			service.Labels = map[string]string{keys.Tenant: "red"}
			slice.Labels = map[string]string{discoveryv1.LabelServiceName: "dns", discoveryv1.LabelManagedBy: keys.CellSliceManager}
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "red", Name: "web", UID: "red"}}
			w := world{&Gateway{Client: indextest.Client(t, pod, service, slice)}, service, slice}
			s := unreachableConnection(w.Gateway, "red")
			g.Expect(s.push(t.Context(), nil)).Error().To(MatchError(net.ErrClosed))
			g.Expect(c.then(w)).To(Succeed())

			// To dial UDP sends nothing.
			conn, err := s.dial(t.Context(), udp(c.request))
			if err != nil {
				g.Expect(err).To(MatchError(c.want))
				return
			}
			g.Expect(conn.RemoteAddr().String(), conn.Close()).To(Equal(c.want))
		})
	}
}

func udp(address string) link.Destination {
	return link.Destination{Network: "udp", Address: netip.AddrPortFrom(netip.MustParseAddr(address), 53)}
}

func TestATenantWithAllItsFlowsHoldsUpNoOther(t *testing.T) {
	g, gateway := NewWithT(t), &Gateway{}
	ask := func(tenant string) int {
		reply := httptest.NewRecorder()
		unreachableConnection(gateway, tenant).handler().ServeHTTP(reply, httptest.NewRequest(http.MethodPost, link.TunnelPath+"?network=tcp&address=127.0.0.1:1", nil))
		return reply.Code
	}
	// One that is let in is then told that it has no such Service.
	const letIn = http.StatusForbidden
	gateway.countFlows("red", maxTenantFlows)
	g.Expect([]int{ask("red"), ask("blue")}).To(Equal([]int{http.StatusTooManyRequests, letIn}))
	gateway.countFlows("red", -1)
	g.Expect([]int{ask("red"), ask("red")}).To(HaveEach(letIn))
	g.Expect(gateway.flows).To(Equal(map[string]int{"red": maxTenantFlows - 1}))
}

func TestATunnelKeepsToThePoliciesOfBothEnds(t *testing.T) {
	blocked := netpolicy.Direction{Isolated: true}
	for name, c := range map[string]struct {
		caller, callee netpolicy.Rules
		// want is for an address, the callee's proxy port and the caller's own.
		want []bool
	}{
		"open":                 {want: []bool{true, true, true}},
		"the caller's egress":  {caller: netpolicy.Rules{Egress: blocked}, want: []bool{false, false, true}},
		"the callee's ingress": {callee: netpolicy.Rules{Ingress: blocked}, want: []bool{true, false, true}},
		"the other ways":       {netpolicy.Rules{Ingress: blocked}, netpolicy.Rules{Egress: blocked}, []bool{true, true, true}},
	} {
		backends := map[link.Destination]ProxyBackend{udp("127.0.0.2"): {"callee", 53}, udp("127.0.0.3"): {"caller", 53}}
		g := &Gateway{BackendOf: func(endpoint link.Destination) ProxyBackend { return backends[endpoint] }}
		caller, callee := unreachableConnection(g, "caller"), unreachableConnection(g, "callee")
		caller.rules.Store(&c.caller)
		callee.rules.Store(&c.callee)
		g.locked(func() { g.connections["callee"] = callee })
		var got []bool
		for _, address := range []string{"127.0.0.1", "127.0.0.2", "127.0.0.3"} {
			got = append(got, caller.mayDial("udp", udp(address).Address))
		}
		NewWithT(t).Expect(got).To(Equal(c.want), name)
	}
}
