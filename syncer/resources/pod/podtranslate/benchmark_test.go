package podtranslate

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// runningPod returns a pod and its copy, which is ready.
func runningPod() (original, copied *corev1.Pod) {
	original = newPod()
	original.Labels = map[string]string{"app": "web"}
	original.Spec.Containers[0].Resources.Requests = amounts("100m", "64Mi")
	copied = copyOf(hardened, original)
	copied.Status = corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{Name: "main", Ready: true}}}
	for _, of := range superConditions[:5] {
		copied.Status.Conditions = append(copied.Status.Conditions, corev1.PodCondition{Type: of, Status: corev1.ConditionTrue})
	}
	return original, copied
}

func BenchmarkUpdateOfAnUnchangedPod(b *testing.B) {
	original, copied := runningPod()
	for b.Loop() {
		if Differs(Updated(hardened, original, copied, true), copied) {
			b.Fatal("the copy differs")
		}
	}
}

func BenchmarkDropped(b *testing.B) {
	original, copied := runningPod()
	for b.Loop() {
		Dropped(hardened, original, copied)
	}
}

func BenchmarkStatus(b *testing.B) {
	original, copied := runningPod()
	for b.Loop() {
		translate.Version(new(Status(hardened, original, copied, true)))
	}
}
