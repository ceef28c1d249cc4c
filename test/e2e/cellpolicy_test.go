//go:build e2e

package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestATenantsPoliciesHoldInItsCells(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	near := s.pod("near", agnhost, webServer)
	s.serve(near)
	s.awaitReady(near)
	s.createNetworkPolicy("closed", "{podSelector: {matchExpressions: [{key: app, operator: In, values: [vm, far]}]}, policyTypes: [Ingress, Egress]}")
	// Its very first packet is for near.
	first := "if /agnhost connect --timeout=1s " + near.Status.PodIP + ":8080; then touch /scratch/reached; fi; " + webServer
	vm, tunnelled := s.cellPod("vm", agnhost, first), s.classPod("tunnel", "far", agnhost, webServer)
	s.serve(vm)
	s.serve(tunnelled)
	urls := map[string]string{}
	for _, pod := range []*corev1.Pod{near, vm, tunnelled} {
		s.awaitReady(pod)
		service, err := read(s.ctx, s, &corev1.Service{ObjectMeta: s.named(pod.Name)})()
		s.Expect(err).NotTo(HaveOccurred())
		urls[pod.Name] = "http://" + service.Spec.ClusterIP
	}
	s.Expect(s.sh("vm", "ls /scratch")()).NotTo(ContainSubstring("reached"))
	// reaches prints a line for each URL that answers.
	reaches := func(from string, to ...string) func() (string, error) { return s.sh(from, answering(to...)) }
	toCells := reaches("near", urls["vm"], urls["far"], "http://"+vm.Status.PodIP+":8080")
	s.Expect(toCells()).To(BeEmpty())
	s.Expect(reaches("far", urls["near"])()).To(BeEmpty())

	t.Log("a rule opens its peers, and follows their labels")
	s.createNetworkPolicy("friends", `{podSelector: {matchExpressions: [{key: app, operator: In, values: [vm, far]}]},
ingress: [{from: [{podSelector: {matchLabels: {friend: "yes"}}}], ports: [{port: 8080}]}], egress: [{to: [{ipBlock: {cidr: `+near.Status.PodIP+`/32}}]}]}`)
	s.Expect(s.kubectl(s.ctx, "label", "pod", "-n", s.namespace, "near", "friend=yes")).To(ContainSubstring("labeled"))
	for _, name := range []string{"vm", "far"} {
		s.Eventually(reaches("near", urls[name])).ShouldNot(BeEmpty(), "to %s", name)
		s.Eventually(reaches(name, urls["near"])).ShouldNot(BeEmpty(), "from %s", name)
	}
	s.Expect(s.kubectl(s.ctx, "label", "pod", "-n", s.namespace, "near", "friend-")).To(ContainSubstring("labeled"))
	s.Eventually(toCells).Should(BeEmpty())
}
