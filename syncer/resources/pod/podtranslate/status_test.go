package podtranslate

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

func TestStatusShowsOnlyWhatIsTheTenants(t *testing.T) {
	g, pod := NewWithT(t), newPod()
	pod.Status = corev1.PodStatus{QOSClass: corev1.PodQOSBestEffort, Conditions: []corev1.PodCondition{{Type: "gate"}, {Type: corev1.PodResizePending}}}
	copied := copyOf(hardened, pod)
	copied.UID = "uid-copy"
	copied.Status = corev1.PodStatus{
		QOSClass: corev1.PodQOSBurstable, NominatedNodeName: "elsewhere", Message: copied.Namespace + "/web(uid-copy)",
		Conditions:            []corev1.PodCondition{{Type: "mesh"}, {Type: corev1.PodInitialized, Message: "incomplete: [" + mapping.HelperContainer + "]"}},
		InitContainerStatuses: []corev1.ContainerStatus{{Name: mapping.HelperContainer}},
		ContainerStatuses:     []corev1.ContainerStatus{{Name: "sidecar"}, {Name: "main", VolumeMounts: []corev1.VolumeMountStatus{{Name: hostsVolume}}}},
	}
	before := copied.DeepCopy()
	pod.Status = Status(hardened, pod, copied, true)
	g.Expect(pod.Status).To(Equal(corev1.PodStatus{
		QOSClass: corev1.PodQOSBestEffort, Message: "shop/web(uid-original)",
		Conditions:            []corev1.PodCondition{{Type: "gate"}, {Type: corev1.PodInitialized, Message: "incomplete: []"}},
		InitContainerStatuses: []corev1.ContainerStatus{},
		ContainerStatuses:     []corev1.ContainerStatus{{Name: "main", VolumeMounts: []corev1.VolumeMountStatus{}}},
	}))
	g.Expect(Status(hardened, pod, copied, true)).To(Equal(pod.Status))
	g.Expect(copied).To(Equal(before))
}

func TestGenerationIsObservedOnlyWhenTheLatestIs(t *testing.T) {
	g, pod, copied := NewWithT(t), newPod(), newPod()
	pod.Generation, pod.Status.ObservedGeneration, copied.Generation, copied.Status.ObservedGeneration = 7, 6, 3, 2
	g.Expect(Status(hardened, pod, copied, true).ObservedGeneration).To(BeEquivalentTo(6))
	copied.Status.ObservedGeneration = 3
	g.Expect(Status(hardened, pod, copied, false).ObservedGeneration).To(BeEquivalentTo(6))
	g.Expect(Status(hardened, pod, copied, true).ObservedGeneration).To(BeEquivalentTo(7))
}

func TestGateCannotSetTheKubeletsConditions(t *testing.T) {
	pod := newPod()
	pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: corev1.PodReady}}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	NewWithT(t).Expect(Gated(pod, newPod())).To(BeNil())
}

func TestMessagesNameNoNeighbour(t *testing.T) {
	g, pooled := NewWithT(t), hardened
	pooled.Policy.NodePool.Selector = map[string]string{"pool": "a"}
	const tainted = "1 node(s) had untolerated taint {tenant: bank}."
	for message, want := range map[string]string{
		"Preempted by pod 1234-abcd on node n1": "Preempted by a pod of higher priority on node n1",
		"Preempted by bank/payroll on node n1":  "Preempted by a pod of higher priority on node n1",
		tainted:                                 "1 node(s) had untolerated taint(s).",
	} {
		g.Expect(Message(pooled, "shop", "", "", message)).To(Equal(want))
	}
	g.Expect(Message(hardened, "shop", "", "", tainted)).To(Equal(tainted), "with no pool, the tenant sees that node")
}

func TestMessagesKeepAVolumesName(t *testing.T) {
	NewWithT(t).Expect(Message(hardened, "shop", "b-1", "a-1", "claim b-1 got volume pvc-b-1")).To(Equal("claim a-1 got volume pvc-b-1"))
}
