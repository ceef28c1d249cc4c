package uplink

import (
	"context"
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// LeadsToCellNode returns a test for the Services that have the cell node's address. These must be hidden from
// kube-proxy. It would send the next connection to an endpoint that may be gone by then, and only a working connection
// brings newer endpoints.
func (u *Uplink) LeadsToCellNode(ctx context.Context) func(*corev1.Service) bool {
	// The node has just answered at this address, so neither step should fail.
	host, _, _ := net.SplitHostPort(u.cell.NodeAddress)
	ours, _ := net.DefaultResolver.LookupHost(ctx, host)
	return func(s *corev1.Service) bool {
		theirs := slices.Concat(s.Spec.ClusterIPs, s.Spec.ExternalIPs, []string{s.Spec.ClusterIP})
		for _, ingress := range s.Status.LoadBalancer.Ingress {
			theirs = append(theirs, ingress.IP)
		}
		return slices.ContainsFunc(theirs, func(ip string) bool { return slices.Contains(ours, ip) })
	}
}
