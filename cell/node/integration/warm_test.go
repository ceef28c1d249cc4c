package integration

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/clouds"
)

func poolOf(count int32, machine string, images ...string) func(*infrav1.CellClassSpec) {
	return func(spec *infrav1.CellClassSpec) {
		spec.Warm = append(spec.Warm, infrav1.WarmPool{Count: count, WarmShape: infrav1.WarmShape{Type: machine, Images: images}})
	}
}

func (w *world) pooled() ([]infrav1.Cell, error) {
	var cells infrav1.CellList
	err := super.Admin.List(w.ctx, &cells, client.HasLabels{keys.CellPool})
	return slices.DeleteFunc(cells.Items, func(c infrav1.Cell) bool { return c.Spec.Class != w.name }), err
}

// awaitWarm returns the ids of the pools' VMs, once there are that many and all are warm.
func (w *world) awaitWarm(count int) (ids []string) {
	w.THelper()
	var cells []infrav1.Cell
	w.Eventually(func() (_ []infrav1.Cell, err error) {
		cells, err = w.pooled()
		return cells, err
	}).Should(And(HaveLen(count), HaveEach(And(HaveField("Status.State", infrav1.CellWarm), HaveField("Status.ClaimedBy", ""), HaveField("DeletionTimestamp", BeNil())))))
	await(w, w.class, HaveField("Status.Warm", BeEquivalentTo(count)))
	for _, cell := range cells {
		ids = append(ids, cell.Status.Instance.ID)
	}
	return ids
}

func TestAWarmVMServesOnePodAndIsReplaced(t *testing.T) {
	t.Parallel()
	for _, kind := range clouds.All {
		w := newWorldOn(t, kind, poolOf(2, kind.Small, "app:1"), poolOf(1, kind.GPU))
		warm := w.awaitWarm(3)

		t.Log("pods that come at once share out the VMs that fit, and the rest get new ones")
		var pods []*corev1.Pod
		w.offline.Store(true)
		for i := range 4 {
			pods = append(pods, w.pod(fmt.Sprint("pod-", i)))
			w.create(pods[i])
		}
		var taken []*corev1.Pod
		for _, pod := range pods {
			if cell := await(w, cellOf(pod), HaveField("Status.Instance", Not(BeNil()))); slices.Contains(warm, cell.Status.Instance.ID) {
				taken = append(taken, await(w, pod, inPhase(corev1.PodRunning)))
				w.Expect(cell.Status.Launch.Type).To(Equal(kind.Small))
			}
		}
		w.Expect(taken).To(HaveLen(2))
		w.connectAll()
		for _, pod := range pods {
			await(w, pod, inPhase(corev1.PodRunning))
		}
		w.awaitWarm(3)
		var theirs, spare []iaas.VM
		w.Expect(w.fake.VMs()).To(ContainElement(HaveField("Cell", Not(HavePrefix("warm-"))), &theirs))
		w.Expect(w.fake.VMs()).To(ContainElement(HaveField("Cell", HavePrefix("warm-")), &spare))
		w.Expect(theirs).To(And(HaveLen(4), HaveEach(HaveField("PeerGroup", theirs[0].PeerGroup))))
		w.Expect(spare).To(And(HaveLen(3), HaveEach(HaveField("PeerGroup", Not(Equal(theirs[0].PeerGroup))))))

		v := w.vmsOf(taken[0])[0]
		w.Expect(v.pulled.Load()).To(HaveValue(ConsistOf("app:1")))
		w.remove(taken[0])
		w.Eventually(w.fake.VMs).Should(ContainElement(And(HaveField("ID", v.ID), HaveField("Gone", true))))
	}
}

func TestAPoolFollowsItsClass(t *testing.T) {
	t.Parallel()
	w := newWorld(t, poolOf(3, "t3.nano"))
	first := w.awaitWarm(3)
	change(w, w.class, func(c *infrav1.CellClass) { c.Spec.Warm[0].Count, c.Spec.Limits.Cells = 1, new(int32(9)) })
	kept := w.awaitWarm(1)
	w.Expect(first).To(ContainElements(kept))

	t.Log("a VM that ends, or that the class would now make otherwise, is replaced")
	w.Expect(w.fake.Terminate(kept[0])).To(Succeed())
	w.Eventually(w.fake.VMs).Should(HaveLen(4))
	w.awaitWarm(1)
	change(w, w.class, func(c *infrav1.CellClass) { c.Spec.AWS.InstanceProfile = "other" })
	w.Eventually(w.alive).Should(ConsistOf(HaveField("Profile", "other")))

	change(w, w.class, func(c *infrav1.CellClass) { c.Spec.Warm[0].Type = "t9.none" })
	w.Eventually(w.pooled).Should(ConsistOf(HaveField("Status.Message", ContainSubstring("the name t9.none"))))
}

func TestAPoolKeepsWithinTheLimitsAndGivesWayToPods(t *testing.T) {
	t.Parallel()
	w := newWorld(t, poolOf(3, "t3.nano"), func(spec *infrav1.CellClassSpec) { spec.Limits.HourlyCost = "0.011" })
	waiting := HaveField("Status.Message", ContainSubstring("limit of $0.011"))
	w.Eventually(w.pooled).Should(ConsistOf(HaveField("Status.State", infrav1.CellWarm), HaveField("Status.State", infrav1.CellWarm), waiting))

	larger := w.pod("larger")
	larger.Annotations[keys.CellType] = "t3.micro"
	w.run(larger)
	w.Expect(w.alive()).To(ConsistOf(HaveField("Type", "t3.micro")))
	w.Expect(w.fake.VMs()).To(HaveLen(3))
	w.remove(larger)
	w.Eventually(w.alive).Should(ConsistOf(HaveField("Type", "t3.nano"), HaveField("Type", "t3.nano")))
}

func TestAWarmVMIsNotTakenBeyondTheTenantsBudgetOrWithoutJoiningIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, poolOf(2, "t3.small"))
	_, profile := w.budget("0.01")
	warm := w.awaitWarm(2)
	w.Expect(w.run(w.pod("thrifty")).Type).To(Equal("t3.nano"))

	change(w, profile, func(p *infrav1.TenantProfile) { p.Spec.Placement.Cells.HourlyCost = "" })
	w.fake.SetFaults(iaas.Faults{Denied: []string{"ModifyInstanceAttribute"}})
	pod := w.pod("apart")
	pod.Annotations[keys.CellType] = "t3.small"
	w.Expect(w.run(pod).ID).NotTo(BeElementOf(warm))
	w.Eventually(w.events(pod)).Should(ContainElement(HaveField("Message", ContainSubstring("denies ModifyInstanceAttribute"))))

	t.Log("that ends the one VM, and not the pool")
	w.Eventually(w.alive).ShouldNot(ContainElements(HaveField("ID", warm[0]), HaveField("ID", warm[1])))
	w.Expect(w.awaitWarm(2)).To(ContainElement(BeElementOf(warm)))
}

func TestAVMThatCannotPullSaysSoAndIsReplaced(t *testing.T) {
	t.Parallel()
	w := newWorld(t, poolOf(1, "t3.nano", missingImage))
	w.Eventually(w.pooled).Should(ConsistOf(And(HaveField("Status.State", infrav1.CellBooting), HaveField("Status.Message", ContainSubstring(missingImage)))))
	change(w, w.class, func(c *infrav1.CellClass) { c.Spec.BootTimeoutSeconds = 1 })
	w.Eventually(w.events(w.class)).Should(ContainElement(HaveField("Message", And(ContainSubstring("not warm within"), ContainSubstring(missingImage)))))
	w.Eventually(func() int { return len(w.fake.VMs()) }).Should(BeNumerically(">", 1))
}

// It is not parallel, as it stops the node.
func TestAClaimThatIsCutShortEndsItsVM(t *testing.T) {
	w := newWorld(t, poolOf(1, "t3.nano"))
	warm, resume := w.awaitWarm(1), w.hang("CreateTags")
	pod := w.pod("web")
	w.create(pod)
	w.Eventually(w.hanging.Load).Should(BeNumerically(">", 0))
	w.Expect(running.kill()).To(BeTrue())
	resume()
	w.Expect(running.start()).To(Succeed())
	await(w, pod, inPhase(corev1.PodRunning))
	w.Expect(w.vmsOf(pod)).To(ConsistOf(HaveField("ID", Not(Equal(warm[0])))))
	w.Eventually(w.alive).Should(And(HaveLen(2), Not(ContainElement(HaveField("ID", warm[0])))))
}
