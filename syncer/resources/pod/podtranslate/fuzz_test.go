package podtranslate

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func FuzzDigestsAndFieldPaths(f *testing.F) {
	f.Add("a.b,c.d.e.f", "metadata.labels['app']")
	f.Fuzz(func(t *testing.T, stored, path string) {
		g, pod := NewWithT(t), newPod()
		pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "A", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}}
		copied := copyOf(hardened, pod)
		g.Expect(copied.Spec.Containers[0].Env[0].ValueFrom.FieldRef.FieldPath).NotTo(HavePrefix("metadata.labels"))
		copied.Annotations[keys.Hash] = stored
		Resized(pod, copied)
		settled := Updated(hardened, pod, copied, true)
		g.Expect(Updated(hardened, pod, settled, true)).To(Equal(settled))
	})
}
