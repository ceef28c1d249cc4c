//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

// pullTime finds the kubelet's own measure of a pull in its event.
var pullTime = regexp.MustCompile(`^Successfully pulled image \S+ in (\S+) `)

// BenchmarkCellColdStart times one tenant pod after another, from its creation until the tenant shows it ready. The
// pull of its image is taken off. The local cloud's launch, which stands for a VM's boot, and the pause image are not.
func BenchmarkCellColdStart(b *testing.B) {
	red, _ := sharedTenants(b)
	s := newSpace(b, red)
	var times []time.Duration
	for b.Loop() {
		pod, began := s.cellPod(fmt.Sprint("pod-", len(times)), busybox, ""), time.Now()
		s.create(pod)
		s.Eventually(read(s.ctx, s, pod)).WithPolling(50 * time.Millisecond).Should(haveCondition("Ready", "True"))
		took := time.Since(began)

		var pulled corev1.Event
		s.Eventually(s.events(pod)).Should(ContainElement(HaveField("Message", MatchRegexp(pullTime.String())), &pulled))
		pull, err := time.ParseDuration(pullTime.FindStringSubmatch(pulled.Message)[1])
		s.Expect(err).NotTo(HaveOccurred())
		times = append(times, took-pull)

		cell := s.cellOf(pod.Name)
		s.Expect(s.Delete(s.ctx, pod)).To(Succeed())
		s.Eventually(vmsOf(cell.Name)).Should(oneVM(ec2.Terminated))
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds(), "median-s")
	b.ReportMetric(times[len(times)-1].Seconds(), "max-s")
	b.ReportMetric(0, "ns/op")
}
