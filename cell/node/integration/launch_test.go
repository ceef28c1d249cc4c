package integration

import (
	"fmt"
	"maps"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellrequest"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

func limits(name corev1.ResourceName, amount string) corev1.ResourceList {
	return corev1.ResourceList{name: resource.MustParse(amount)}
}

func TestAPodGetsTheVMThatItAsksFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for name, c := range map[string]struct {
		limits      corev1.ResourceList
		annotations map[string]string
		want        OmegaMatcher
	}{
		"least":  {want: SatisfyAll(HaveField("Type", "t3.nano"), HaveField("Market", "on-demand"), HaveField("PublicIP.IsValid()", false))},
		"memory": {limits: limits(corev1.ResourceMemory, "4Gi"), want: HaveField("Type", "m6i.large")},
		"gpu":    {limits: limits(cellrequest.GPU, "1"), want: HaveField("Type", "g4dn.xlarge")},
		"arm":    {annotations: map[string]string{keys.CellArchitecture: "arm64"}, want: SatisfyAll(HaveField("Type", "t4g.micro"), HaveField("Image", ec2.ImageARM64))},
		"spot":   {annotations: map[string]string{keys.CellSpot: "true"}, want: HaveField("Market", "spot")},
		"disk":   {annotations: map[string]string{keys.CellDisk: "77Gi"}, want: HaveField("Volumes", ConsistOf(HaveField("SizeGiB", 77)))},
	} {
		pod := w.pod(name)
		pod.Spec.Containers[0].Resources.Limits = c.limits
		maps.Copy(pod.Annotations, c.annotations)
		v := w.run(pod)
		w.Expect(w.alive()).To(ContainElement(SatisfyAll(HaveField("ID", v.ID), c.want)), name)
		await(w, cellOf(pod), HaveField("Status.State", infrav1.CellRunning), HaveField("Spec.TenantID", w.name),
			HaveField("Status.Instance.ID", v.ID), HaveField("Status.Instance.PodIP", v.PodIP.String()), HaveField("Status.Instance.Region", ec2.Region))
	}
	await(w, w.class, HaveField("Status.Cells", BeEquivalentTo(6)))
}

func TestAPodThatCannotRunSaysWhy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	claim := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
	daemon := []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "logs", UID: "1", Controller: new(true)}}
	for name, c := range map[string]struct {
		change       func(*corev1.Pod)
		reason, text string
	}{
		"huge":   {func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Limits = limits(corev1.ResourceCPU, "99") }, "CellNoTypeFits", "cpu 99"},
		"claim":  {func(p *corev1.Pod) { p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: claim}} }, "CellUnsupported", `cannot mount "data"`},
		"daemon": {func(p *corev1.Pod) { p.OwnerReferences = daemon }, "CellUnsupported", "DaemonSet"},
		"typo":   {func(p *corev1.Pod) { p.Annotations[keys.CellSpot] = "maybe" }, "CellUnsupported", keys.CellSpot},
		"class":  {func(p *corev1.Pod) { p.Annotations[keys.CellClass] = "none" }, "CellClassNotFound", `"none"`},
	} {
		pod := w.pod(name)
		c.change(pod)
		w.create(pod)
		await(w, pod, held(c.reason, c.text))
		w.Eventually(w.events(pod)).Should(ContainElement(HaveField("Reason", c.reason)))
		w.remove(pod)
		w.Eventually(gone(pod)).Should(BeTrue())
		w.Eventually(gone(cellOf(pod))).Should(BeTrue())
	}
	w.Expect(w.cloud.Instances()).To(BeEmpty())
}

func TestLimitsHoldPodsUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	for text, limit := range map[string]infrav1.CellLimits{"limit of 2 cells": {Cells: new(int32(2))}, "limit of $0.011": {HourlyCost: "0.011"}} {
		w := newWorld(t, func(spec *infrav1.CellClassSpec) { spec.Limits = limit })
		var pods, started []*corev1.Pod
		for i := range 5 {
			pods = append(pods, w.pod(fmt.Sprint("pod-", i)))
			w.create(pods[i])
		}
		for _, pod := range pods {
			if await(w, pod, SatisfyAny(inPhase(corev1.PodRunning), held("CellOverBudget", text))).Status.Phase == corev1.PodRunning {
				started = append(started, pod)
			}
		}
		w.Expect(started).To(HaveLen(2))
		w.Expect(w.cloud.Instances()).To(HaveLen(2))
		w.remove(started[0])
		w.Eventually(w.cloud.Instances).Should(HaveLen(3))
		w.Consistently(w.alive).Should(HaveLen(2))
	}
}

func TestNoCapacityFallsBackToTheNextCheapest(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.cloud.SetFaults(ec2.Faults{NoCapacity: []ec2.Shortage{{Type: "g4dn.xlarge"}, {Zone: ec2.Region + "a"}}})
	pod := w.pod("train")
	pod.Spec.Containers[0].Resources.Limits = limits(cellrequest.GPU, "1")
	w.run(pod)
	w.Expect(w.cloud.Instances()).To(ConsistOf(SatisfyAll(HaveField("Type", "g5.12xlarge"), HaveField("Zone", ec2.Region+"b"))))

	w.cloud.SetFaults(ec2.Faults{NoCapacity: []ec2.Shortage{{}}})
	second := w.pod("second")
	second.Annotations[keys.CellType] = "t3.small"
	w.create(second)
	await(w, second, held("CellNoCapacity", "no capacity"))
	w.cloud.SetFaults(ec2.Faults{})
	await(w, second, inPhase(corev1.PodRunning))
}

func TestCredentialsAreNamedWhenBadAndReloadedWhenMended(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	setKey := func(key string) {
		change(w, w.credentials, func(s *corev1.Secret) { s.Data["AWS_ACCESS_KEY_ID"] = []byte(key) })
	}
	setKey("AKIAWRONG")
	await(w, w.class, HaveField("Status.Conditions", ConsistOf(HaveField("Message", SatisfyAll(ContainSubstring("Secret"), ContainSubstring(w.name))))))
	pod := w.pod("web")
	w.create(pod)
	await(w, pod, held("CellLaunchFailed", w.name))
	setKey(ec2.AccessKey)
	await(w, pod, inPhase(corev1.PodRunning))
}

func TestLostRepliesMakeOneVM(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.cloud.SetFaults(ec2.Faults{Actions: []string{"RunInstances"}, LostReplies: 1, Lag: metav1.Duration{Duration: 2 * time.Second}})
	w.run(w.pod("kept"))

	t.Log("a pod that goes while its launch is in doubt leaves no VM")
	pod := w.pod("dropped")
	w.create(pod)
	w.Eventually(w.cloud.Instances).Should(HaveLen(2))
	w.remove(pod)
	w.Eventually(gone(cellOf(pod))).Should(BeTrue())
	w.Expect(w.alive()).To(HaveLen(1))
	w.Expect(w.cloud.Instances()).To(HaveLen(2))
}

func TestALaunchThatIsNeverAnsweredIsGivenUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(spec *infrav1.CellClassSpec) { spec.BootTimeoutSeconds = 2 })
	w.cloud.SetFaults(ec2.Faults{Actions: []string{"RunInstances"}, LostReplies: 1, NoCapacity: []ec2.Shortage{{}}})
	pod := w.pod("web")
	w.create(pod)
	await(w, cellOf(pod), HaveField("Status.Attempts", BeNumerically(">", 1)))
}

func TestAVMThatNeverCallsIsReplaced(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(spec *infrav1.CellClassSpec) { spec.BootTimeoutSeconds = 2 })
	w.offline.Store(true)
	pod := w.pod("web")
	w.create(pod)
	w.Eventually(w.events(pod)).Should(ContainElement(HaveField("Reason", "CellBootTimeout")))
	change(w, w.class, func(c *infrav1.CellClass) { c.Spec.BootTimeoutSeconds = 600 })
	await(w, w.class, HaveField("Status.Conditions", ConsistOf(HaveField("ObservedGeneration", BeEquivalentTo(2)))))
	w.Eventually(func() (*corev1.Pod, error) {
		for _, v := range w.vmsOf(pod) {
			v.cut.Store(false)
		}
		return current(pod)()
	}).Should(inPhase(corev1.PodRunning))
	w.Expect(w.cloud.Instances()[0].State).To(Equal(ec2.Terminated))
	w.Expect(w.alive()).To(HaveLen(1))
}

func TestAVMThatNeverStartsItsPodIsEnded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.offline.Store(true)
	pod := w.pod("web")
	w.create(pod)
	w.Eventually(func() []*vm { return w.vmsOf(pod) }).Should(HaveLen(1))
	v := w.vmsOf(pod)[0]
	v.phase.Store(corev1.PodPending)
	v.cut.Store(false)
	w.Eventually(v.shownPod).ShouldNot(BeNil())
	change(w, w.class, func(c *infrav1.CellClass) { c.Spec.BootTimeoutSeconds = 1 })
	await(w, pod, inPhase(corev1.PodFailed))
	w.Expect(w.cloud.Instances()).To(ConsistOf(HaveField("State", ec2.Terminated)))
}

func TestASlowCloudHoldsUpNoOtherPod(t *testing.T) {
	t.Parallel()
	slow, other := newWorld(t, func(spec *infrav1.CellClassSpec) { spec.Limits.Cells = new(int32(200)) }), newWorld(t)
	first := slow.pod("first")
	slow.run(first)

	resume := slow.hang("RunInstances")
	defer resume()
	// More than the node has workers.
	for i := range 140 {
		slow.create(slow.pod(fmt.Sprint("pod-", i)))
	}
	slow.Eventually(slow.hanging.Load).Should(BeNumerically(">", 0))
	other.run(other.pod("web"))
	slow.remove(first)
	slow.Eventually(gone(cellOf(first))).Should(BeTrue())
	slow.remove(slow.class)
}
