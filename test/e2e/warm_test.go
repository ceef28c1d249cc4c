//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// classLike makes a changed copy of one of the sandbox's classes, for the length of the test.
func (s *space) classLike(t testing.TB, name string, change func(*infrav1.CellClassSpec)) *infrav1.CellClass {
	s.THelper()
	shipped, err := read(s.ctx, super, &infrav1.CellClass{ObjectMeta: metav1.ObjectMeta{Name: name}})()
	s.Expect(err).NotTo(HaveOccurred())
	class := &infrav1.CellClass{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}, Spec: shipped.Spec}
	change(&class.Spec)
	s.Expect(super.Create(s.ctx, class)).To(Succeed())
	t.Cleanup(func() { s.Expect(super.Delete(context.Background(), class)).To(Succeed()) })
	return class
}

// oneWarm leaves no room for a second VM, whose boot would share the machine with the first one's pod.
func oneWarm(machine, image string) func(*infrav1.CellClassSpec) {
	return func(spec *infrav1.CellClassSpec) {
		spec.Warm, spec.Limits.Cells = []infrav1.WarmPool{{Count: 1, WarmShape: infrav1.WarmShape{Type: machine, Images: []string{image}}}}, new(int32(1))
	}
}

func (s *space) awaitWarm(class *infrav1.CellClass) {
	s.THelper()
	s.Eventually(func() (*infrav1.CellClass, error) {
		return read(s.ctx, super, &infrav1.CellClass{ObjectMeta: metav1.ObjectMeta{Name: class.Name}})()
	}).Should(HaveField("Status.Warm", BeEquivalentTo(1)))
}

func TestAWarmCellBecomesItsTenants(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	class := s.classLike(t, "gce", oneWarm("g2-standard-4", agnhost))
	s.serve(s.classPod("gce", "cold", agnhost, webServer))
	s.awaitWarm(class)

	pod := s.classPod(class.Name, "warm", agnhost, "")
	pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1"), corev1.ResourceCPU: resource.MustParse("4")}
	s.start(pod)
	s.Eventually(s.events(pod)).Should(ContainElements(HaveField("Reason", "CellWarm"), HaveField("Message", ContainSubstring("already present"))))
	s.Expect(s.sh("warm", "echo $SANDBOX_GPU_0")()).To(Equal("1\n"))
	s.Eventually(s.sh("warm", curl+"http://cold."+s.namespace+"/hostname")).Should(Equal("cold"))
	s.Expect(s.sh("warm", curl+"-k https://"+topology.APIServer.String())()).Error().To(MatchError(MatchRegexp(`curl: \((7|28)\)`)))
}

// BenchmarkCellWarmStart times a tenant's pod in a warm cell and one on a super node by turns, each from its creation
// until the tenant shows it running. Both have their image.
func BenchmarkCellWarmStart(b *testing.B) {
	red, _ := sharedTenants(b)
	s := newSpace(b, red)
	class := s.classLike(b, "default", oneWarm("t3.nano", busybox))
	start := func(pod *corev1.Pod) time.Duration {
		began := time.Now()
		s.create(pod)
		s.Eventually(read(s.ctx, s, pod)).WithPolling(20 * time.Millisecond).Should(HaveField("Status.Phase", corev1.PodRunning))
		return time.Since(began)
	}
	remove := func(pod *corev1.Pod) {
		s.Expect(s.Delete(s.ctx, pod)).To(Succeed())
		s.Eventually(func() error { _, err := read(s.ctx, s, pod)(); return err }).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	}
	var warm, plain []time.Duration
	for b.Loop() {
		s.awaitWarm(class)
		onNode, inCell := s.pod(fmt.Sprint("plain-", len(plain)), busybox, ""), s.classPod(class.Name, fmt.Sprint("warm-", len(warm)), busybox, "")
		plain = append(plain, start(onNode))
		remove(onNode)
		warm = append(warm, start(inCell))
		s.Expect(s.cellOf(inCell.Name).Status.WarmCell).NotTo(BeEmpty())
		s.Eventually(read(s.ctx, super, class.DeepCopy())).Should(HaveField("Status.Warm", BeZero()))
		remove(inCell)
	}
	b.Log("warm", warm, "plain", plain)
	median := func(times []time.Duration) float64 {
		return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
	}
	b.ReportMetric(median(warm), "warm-s")
	b.ReportMetric(median(plain), "super-s")
	b.ReportMetric(median(warm)/median(plain), "ratio")
	b.ReportMetric(0, "ns/op")
}
