package integration

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/clouds"
)

// budget gives the world's tenant a NestedCluster, and a profile with that hourly cost.
func (w *world) budget(dollars infrav1.Dollars) (*infrav1.NestedCluster, *infrav1.TenantProfile) {
	profile, tenant := &infrav1.TenantProfile{ObjectMeta: metav1.ObjectMeta{Name: w.name}}, &infrav1.NestedCluster{ObjectMeta: w.named("tenant")}
	profile.Spec.Placement.Cells.HourlyCost, tenant.Spec.Profile, tenant.Spec.TenantID = dollars, w.name, w.name
	w.create(profile, tenant)
	// The node's cache has both once a pod that is too dear for any budget is told so.
	probe := w.pod("probe")
	probe.Annotations[keys.CellType] = w.kind.GPU
	w.Eventually(func(g Gomega) {
		pod := probe.DeepCopy()
		w.create(pod)
		defer func() {
			w.remove(pod)
			w.Eventually(gone(pod)).Should(BeTrue())
			w.Eventually(gone(cellOf(pod))).Should(BeTrue())
		}()
		g.Eventually(current(pod), 5*time.Second).Should(held("CellOverBudget", "its budget of"))
	}).Should(Succeed())
	return tenant, profile
}

func TestATenantsBudgetCoversEveryClassAndHoldsNoOtherTenant(t *testing.T) {
	t.Parallel()
	w, other := newWorld(t), newWorldOn(t, clouds.GCE)
	_, profile := w.budget("0.019")
	first := w.pod("first")
	first.Annotations[keys.CellClass] = other.name
	w.create(first)
	await(w, first, inPhase(corev1.PodRunning))

	var waiting []*corev1.Pod
	var pods []*corev1.Pod
	for i := range 5 {
		pods = append(pods, w.pod(fmt.Sprint("pod-", i)))
		w.create(pods[i])
	}
	told := held("CellOverBudget", "a VM at $0.0052 an hour would take the tenant past its budget of $0.019 an hour, of which its cells use $0.018776")
	for _, pod := range pods {
		if await(w, pod, SatisfyAny(inPhase(corev1.PodRunning), told)).Status.Phase != corev1.PodRunning {
			waiting = append(waiting, pod)
		}
	}
	w.Expect(waiting).To(HaveLen(3))
	other.run(other.pod("unhindered"))

	w.remove(first)
	w.Eventually(w.alive).Should(HaveLen(3))
	w.Consistently(w.alive).Should(HaveLen(3))
	change(w, profile, func(p *infrav1.TenantProfile) { p.Spec.Placement.Cells.HourlyCost = "" })
	w.Eventually(w.alive).Should(HaveLen(5))
}

func TestACellsCostIsRecordedAndAddedToItsTenantsOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	tenant, _ := w.budget("0.5")
	before, _ := cellcost.ParsePrice(await(w, tenant).Status.CellCost.Total)
	pods := []*corev1.Pod{w.pod("a"), w.pod("b"), w.pod("c")}
	for _, pod := range pods {
		w.run(pod).answers("/containerLogs/", "")
		// The finalizer keeps the Cell to be read, and the VM is given a past.
		change(w, cellOf(pod), func(c *infrav1.Cell) { c.Finalizers = append(c.Finalizers, "example.com/read") })
		past := fmt.Sprintf(`{"status": {"launch": {"time": %q}}}`, time.Now().Add(-10*time.Hour-time.Minute).UTC().Format(time.RFC3339))
		w.Expect(super.Admin.Status().Patch(w.ctx, cellOf(pod), client.RawPatch(client.Merge.Type(), []byte(past)))).To(Succeed())
		await(w, cellOf(pod), HaveField("Status.Cost", infrav1.Dollars("0.052")))
	}
	for _, pod := range pods {
		w.vmsOf(pod)[0].finish()
	}
	total := before
	for _, pod := range pods {
		cell := await(w, cellOf(pod), HaveField("Finalizers", HaveLen(1)))
		cost, err := cellcost.ParsePrice(cell.Status.Cost)
		w.Expect(cost, err).To(BeNumerically("~", 5200*cell.Status.EndTime.Sub(cell.Status.Launch.Time.Time).Hours(), 1))
		w.Eventually(w.events(pod)).Should(ContainElement(HaveField("Message", HaveSuffix("and cost $%s.", cell.Status.Cost))))
		total += cost
	}
	w.Expect(await(w, tenant).Status.CellCost).To(And(HaveField("Total", total.Dollars()), HaveField("Counted", HaveLen(3))))

	t.Log("the node may write nothing else of a tenant's status")
	node, err := client.New(super.As("cell-node"), client.Options{Scheme: super.Admin.Scheme()})
	w.Expect(err).NotTo(HaveOccurred())
	w.Expect(node.Status().Patch(w.ctx, tenant, client.RawPatch(client.Merge.Type(), []byte(`{"status": {"kubeletClientKeys": ["a"]}}`)))).
		To(MatchError(ContainSubstring("only cellCost")))
	for _, pod := range pods {
		change(w, cellOf(pod), func(c *infrav1.Cell) { c.Finalizers = nil })
	}
}
