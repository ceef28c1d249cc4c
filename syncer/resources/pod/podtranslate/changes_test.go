package podtranslate

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestAChangeUndoesNoWebhooksWorkOnAnotherContainer(t *testing.T) {
	g, pod := NewWithT(t), newPod()
	pod.Spec.InitContainers = []corev1.Container{{Name: "init", Image: "init:1"}}
	pod.Spec.Containers[0].Resources.Requests = amounts("1", "1Gi")
	copied := copyOf(hardened, pod)
	copied.Spec.InitContainers[0].Image, copied.Spec.InitContainers[0].Resources.Limits = "mirror/init:1", amounts("4", "4Gi")
	copied.Spec.Containers[0].Resources.Limits = amounts("4", "4Gi")

	pod.Spec.Containers[0].Image, pod.Spec.Containers[0].Resources.Requests = "app:2", amounts("2", "1Gi")
	g.Expect(Resized(pod, Updated(hardened, pod, copied, false))).NotTo(BeNil(), "a resize that failed is still due")
	changed := Updated(hardened, pod, Resized(pod, copied), true)
	g.Expect(changed.Spec.InitContainers).To(Equal(copied.Spec.InitContainers))
	g.Expect(changed.Spec.Containers[0].Image).To(Equal("app:2"))
	g.Expect(changed.Spec.Containers[0].Resources).To(Equal(corev1.ResourceRequirements{Requests: amounts("2", "1Gi"), Limits: amounts("4", "4Gi")}))
	g.Expect(Resized(pod, changed)).To(BeNil())
}

func TestEachChangeIsSentAndLeavesTheCachedCopyAlone(t *testing.T) {
	for name, change := range map[string]func(*corev1.Pod){
		"label":      func(p *corev1.Pod) { p.Labels = map[string]string{"app": "web"} },
		"annotation": func(p *corev1.Pod) { p.Annotations = map[string]string{"note": "a"} },
		"image":      func(p *corev1.Pod) { p.Spec.Containers[0].Image = "app:2" },
		"init image": func(p *corev1.Pod) { p.Spec.InitContainers[0].Image = "init:2" },
		"deadline":   func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(5)) },
		"toleration": func(p *corev1.Pod) { p.Spec.Tolerations[0].TolerationSeconds = new(int64(5)) },
	} {
		t.Run(name, func(t *testing.T) {
			g, pod := NewWithT(t), newPod()
			pod.Spec.InitContainers = []corev1.Container{{Name: "init", Image: "init:1"}}
			pod.Spec.Tolerations = []corev1.Toleration{{
				Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
			}}
			copied := copyOf(trusted, pod)
			cached := copied.DeepCopy()
			g.Expect(Differs(Updated(trusted, pod, copied, true), copied)).To(BeFalse())
			change(pod)
			g.Expect(Differs(Updated(trusted, pod, copied, true), copied)).To(BeTrue())
			g.Expect(copied).To(Equal(cached))
		})
	}
}

func TestTolerationsThatDifferOnlyInTime(t *testing.T) {
	g := NewWithT(t)
	lasting := func(seconds ...int64) (all []corev1.Toleration) {
		for _, s := range seconds {
			all = append(all, corev1.Toleration{Key: "k", Effect: corev1.TaintEffectNoExecute, TolerationSeconds: &s})
		}
		return all
	}
	g.Expect(tolerating(lasting(300), lasting(60))).To(Equal(lasting(60)))
	g.Expect(tolerating(lasting(300), lasting(300, 60))).To(Equal(lasting(300, 60)))
}
