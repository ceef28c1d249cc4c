package integration

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/clouds"
)

func tunnelled(spec *infrav1.CellClassSpec) { spec.NodeAddress, spec.Tunnel = "", true }

func TestTheNodeDialsATunnelledCellAndDialsAgain(t *testing.T) {
	t.Parallel()
	for _, kind := range clouds.All {
		w := newWorldOn(t, kind, tunnelled, poolOf(1, kind.GPU))
		warm := w.awaitWarm(1)
		cold, taker := w.pod("cold"), w.pod("taker")
		taker.Annotations[keys.CellType] = kind.GPU
		w.Expect(w.run(taker).ID).To(Equal(warm[0]))
		v := w.run(cold)
		w.Expect(await(w, cold).Status.PodIP).To(BeEmpty())

		first := v.link.Load()
		first.Close()
		w.Eventually(v.link.Load).ShouldNot(BeIdenticalTo(first))
		v.answers("/containerLogs/", "")
		v.finish()
		await(w, cold, inPhase(corev1.PodSucceeded))
		w.Expect(w.vmsOf(cold)).To(HaveLen(1))
	}
}

func TestATunnelLeadsToItsTenantsServicesAndNoFurther(t *testing.T) {
	t.Parallel()
	w := newWorld(t, tunnelled)
	target := func(s *corev1.Service) link.Destination {
		return link.Destination{Network: "tcp", Address: netip.AddrPortFrom(netip.MustParseAddr(s.Spec.ClusterIP), 80)}
	}
	own, foreign, supers := w.service("own", w.name), w.service("foreign", "another"), w.service("supers", "")
	v := w.run(w.pod("web"))
	w.Eventually(v.targets.Load).Should(HaveValue(ConsistOf(target(own))))
	w.Expect(v.link.Load().Tunnel(w.ctx, target(own))).Error().To(MatchError(HaveSuffix("nothing answers there")))
	refused := MatchError(HaveSuffix(link.ErrNotAllowed.Error()))
	for _, to := range []link.Destination{target(foreign), target(supers), {Network: "tcp", Address: netip.MustParseAddrPort(running.Metrics)}} {
		w.Expect(v.link.Load().Tunnel(w.ctx, to)).Error().To(refused)
	}
	w.remove(own)
	w.Eventually(v.targets.Load).Should(HaveValue(BeEmpty()))
	w.Expect(v.link.Load().Tunnel(w.ctx, target(own))).Error().To(refused)

	t.Log("the node may write no EndpointSlice but its own")
	node, err := client.New(super.As("cell-node"), client.Options{Scheme: super.Admin.Scheme()})
	w.Expect(err).NotTo(HaveOccurred())
	w.Expect(node.Delete(w.ctx, &discoveryv1.EndpointSlice{ObjectMeta: w.named("foreign")})).To(MatchError(ContainSubstring("that it manages")))

	t.Log("and its own only with one address, at its proxy ports")
	astray := MatchError(ContainSubstring("only to its own proxy ports"))
	for _, c := range []struct {
		name      string
		endpoints int
		ports     []int32
		want      OmegaMatcher
	}{
		{"web-cell-1", 1, []int32{names.FirstCellProxyPort, names.LastCellProxyPort}, Succeed()},
		{"web-cell-1", 1, nil, Succeed()},
		{"web-cell-1", 1, []int32{names.FirstCellProxyPort - 1}, astray},
		{"web-cell-1", 1, []int32{names.FirstCellProxyPort, names.LastCellProxyPort + 1}, astray},
		{"web-cell-1", 2, []int32{names.FirstCellProxyPort}, astray},
		{"web", 1, []int32{names.FirstCellProxyPort}, astray},
	} {
		slice := &discoveryv1.EndpointSlice{ObjectMeta: w.named(c.name), AddressType: discoveryv1.AddressTypeIPv4}
		slice.Labels = map[string]string{discoveryv1.LabelManagedBy: keys.CellSliceManager}
		slice.Endpoints = slices.Repeat([]discoveryv1.Endpoint{{Addresses: []string{"192.0.2.1"}}}, c.endpoints)
		for _, port := range c.ports {
			slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: new(fmt.Sprint("port-", port)), Port: &port})
		}
		w.Expect(node.Create(w.ctx, slice, client.DryRunAll)).To(c.want, "%s %d %v", c.name, c.endpoints, c.ports)
	}
}
