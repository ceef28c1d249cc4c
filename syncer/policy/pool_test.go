package policy

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestTolerationsReachNoFurtherThanTheProfileAllows(t *testing.T) {
	var p Policy
	p.NodePool.TolerableTaints = []string{"gpu"}
	p.NodePool.Tolerations = []corev1.Toleration{{Key: "pool", Operator: corev1.TolerationOpExists}}
	for key, want := range map[string]bool{"pool": true, "gpu": true, corev1.TaintNodeNotReady: true, "neighbours": false} {
		for _, asked := range []string{key, ""} {
			allowed := p.Tolerations([]corev1.Toleration{{Key: asked, Operator: corev1.TolerationOpExists}})
			NewWithT(t).Expect(Tolerates(allowed, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})).To(Equal(want), "%q by %q", key, asked)
		}
	}
}
