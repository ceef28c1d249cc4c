package integration

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node"
)

// BenchmarkIdleCells measures what standing cells cost the node, with its shipped timing. Each pod has a Secret and a
// ConfigMap, and its tenant ten Services. Memory is the most anonymous memory that the process had during the idle time,
// less what it had with no cell.
func BenchmarkIdleCells(b *testing.B) {
	const cells, idle = 1000, 90 * time.Second
	restart := func(timing node.Timing) {
		running.kill()
		running.Timing = timing
		NewWithT(b).Expect(running.start()).To(Succeed())
	}
	restart(node.DefaultTiming())
	w := newWorld(b, func(spec *infrav1.CellClassSpec) { spec.Limits.Cells = new(int32(cells)) })
	defer restart(quickTiming())
	memory := func() float64 {
		self, err := procfs.NewProc(running.cmd.Process.Pid)
		w.Expect(err).NotTo(HaveOccurred())
		status, err := self.NewStatus()
		w.Expect(err).NotTo(HaveOccurred())
		return float64(status.RssAnon)
	}
	calls := func() (total float64) {
		for _, count := range w.cloud.Calls() {
			total += float64(count)
		}
		return total
	}
	for i := range 10 {
		w.service(fmt.Sprint("service-", i), w.name)
	}
	empty := memory()

	for i := range cells {
		pod := w.pod(fmt.Sprint("pod-", i))
		own := corev1.LocalObjectReference{Name: pod.Name}
		pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
			{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: own}}, {ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: own}},
		}
		w.create(&corev1.Secret{ObjectMeta: w.named(pod.Name)}, &corev1.ConfigMap{ObjectMeta: w.named(pod.Name)}, pod)
	}
	w.Eventually(func() (int, error) {
		var pods corev1.PodList
		err := super.Admin.List(w.ctx, &pods, client.InNamespace(w.name), client.MatchingFields{"status.phase": string(corev1.PodRunning)})
		return len(pods.Items), err
	}, "20m", "5s").Should(Equal(cells))

	before, most := calls(), 0.0
	for b.Loop() {
		for range idle / time.Second {
			time.Sleep(time.Second)
			most = max(most, memory())
		}
	}
	b.ReportMetric((calls()-before)/b.Elapsed().Seconds(), "cloud-calls/s")
	b.ReportMetric((most-empty)/cells/1000, "KB/cell")
	b.ReportMetric(0, "ns/op")
}
