package integration

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/clouds"
)

var (
	seed  = flag.Uint64("seed", 1, "seed of the pods' lives, the kills and the cloud's faults")
	lives = flag.Int("lives", 250, "pods in each cloud")
)

// TestChaos runs pods in both clouds at once, while each misbehaves and the node is killed again and again.
func TestChaos(t *testing.T) {
	g, lifecycles := NewWithT(t), *lives
	if testing.Short() {
		lifecycles = 30
	}
	var worlds []*world
	for _, kind := range clouds.All {
		w := newWorldOn(t, kind, poolOf(4, kind.Small), func(spec *infrav1.CellClassSpec) { spec.Limits.Cells = new(int32(lifecycles)) })
		w.awaitWarm(4)
		w.fake.SetFaults(iaas.Faults{
			Seed: *seed, Throttle: 0.05, LostReplies: 0.1, ServerErrors: 0.05, CapacityErrors: 0.15, IgnoredTerminates: 0.2,
			SlowCalls: 0.05, Delay: metav1.Duration{Duration: 500 * time.Millisecond}, Lag: metav1.Duration{Duration: time.Second}, PageSize: 200,
		})
		worlds = append(worlds, w)
	}
	var all errgroup.Group
	for _, w := range worlds {
		all.Go(func() error {
			live := func(i int) error {
				return w.live(w.pod(fmt.Sprint("pod-", i)), rand.New(rand.NewPCG(*seed, uint64(i))))
			}
			var pods errgroup.Group
			pods.SetLimit(25)
			for i := range lifecycles {
				pods.Go(func() error { return live(i) })
			}
			err := pods.Wait()
			// Faults and kills may have spoilt every claim so far, and the run must hold one that went through.
			for extra := 0; err == nil && extra < 100; extra++ {
				if _, warm := w.launches(); warm > 0 {
					break
				}
				err = live(lifecycles + extra)
			}
			return err
		})
	}
	done := make(chan error, 1)
	go func() { done <- all.Wait() }()
	kills := 0
	for random := rand.New(rand.NewPCG(*seed, uint64(lifecycles))); len(done) == 0; kills++ {
		// A node that is slow to start, as under the race detector, needs a longer life to get anything done.
		began := time.Now()
		g.Eventually(running.answers).Should(Succeed())
		time.Sleep(time.Duration((0.5 + 5*random.Float64()) * float64(max(time.Second, 3*time.Since(began)))))
		g.Expect(running.kill()).To(BeTrue(), "the node ended by itself")
		g.Expect(running.start()).To(Succeed())
	}
	g.Expect(<-done).To(Succeed())

	for _, w := range worlds {
		change(w, w.class, func(c *infrav1.CellClass) { c.Spec.Warm = nil })
		w.Eventually(w.pooled).Should(BeEmpty())
		w.Eventually(func() ([]infrav1.Cell, error) {
			var cells infrav1.CellList
			err := super.Admin.List(w.ctx, &cells, client.MatchingLabels{keys.Tenant: w.name})
			return cells.Items, err
		}).Should(BeEmpty())
		w.Expect(w.fake.VMs()).To(HaveEach(HaveField("Gone", true)), "VMs were leaked")
		launched, warm := w.launches()
		w.Expect(warm).NotTo(BeZero(), "no pod took a warm VM")
		w.Expect(slices.Max(slices.Collect(maps.Values(launched)))).To(Equal(1), "a pod had several VMs")
		t.Logf("%s, seed %d: %d pods, %d VMs, %d taken warm, %d kills, calls %v", w.kind.Name, *seed, lifecycles, len(launched), warm, kills, w.fake.Calls())
	}
}

// launches returns how many VMs each Cell has had, and how many pods took a warm one.
func (w *world) launches() (byCell map[string]int, warm int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	byCell = map[string]int{}
	for _, v := range w.vms {
		// A warm VM whose claim was cut short has its pod's tag, and was never shown the pod.
		cell := v.agent.Cell
		if pod := v.shownPod(); pod != nil && string(pod.UID) != cell {
			cell, warm = string(pod.UID), warm+1
		}
		byCell[cell]++
	}
	return byCell, warm
}

// live takes a pod through one of the ways in which a life can go.
func (w *world) live(pod *corev1.Pod, random *rand.Rand) error {
	const timeout = 3 * time.Minute
	var failure error
	g := NewGomega(func(message string, _ ...int) {
		failure = errors.Join(failure, fmt.Errorf("%s: %s", pod.Name, message))
	})
	pause := func() { time.Sleep(time.Duration(random.Float64() * float64(time.Second))) }
	g.Expect(super.Admin.Create(w.ctx, pod)).To(Succeed())
	way := random.IntN(5)
	if way > 0 {
		if !g.Eventually(current(pod), timeout, "250ms").ShouldNot(inPhase(corev1.PodPending)) {
			return failure
		}
		pause()
		// A pod that was stopped, or run a second time, would have another phase or container.
		vms := w.vmsOf(pod)
		g.Expect(current(pod)()).To(SatisfyAll(inPhase(corev1.PodRunning),
			HaveField("Status.ContainerStatuses", ConsistOf(HaveField("ContainerID", "simulated://"+vms[0].ID)))))
		g.Expect(w.fake.VMs()).To(ContainElement(And(HaveField("ID", vms[0].ID), HaveField("Cell", string(pod.UID)), HaveField("Gone", false))))
		if way == 1 {
			vms[0].answers("/containerLogs/", "")
			vms[0].finish()
			g.Eventually(current(pod), timeout, "250ms").Should(inPhase(corev1.PodSucceeded))
		}
	}
	pause()
	grace := client.GracePeriodSeconds(30)
	if way == 2 {
		grace = 0
	}
	g.Expect(super.Admin.Delete(w.ctx, pod, grace)).To(Succeed())
	g.Eventually(gone(pod), timeout, "250ms").Should(BeTrue(), func() string { return fmt.Sprint(current(pod)()) })
	return failure
}
