package uplink

import (
	"context"
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Captures returns a test for the Services that have the node's address. kube-proxy must not know of those: it would
// send the next call to an endpoint that may be gone by then, and only a call that succeeds brings newer ones.
func (u *Uplink) Captures(ctx context.Context) func(*corev1.Service) bool {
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
