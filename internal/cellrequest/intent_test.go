package cellrequest

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func TestToleratingEveryTaintAsksForNoCell(t *testing.T) {
	all, own := corev1.Toleration{Operator: corev1.TolerationOpExists}, corev1.Toleration{Key: keys.CellNode, Operator: corev1.TolerationOpExists}
	for name, c := range map[string]struct {
		tolerations []corev1.Toleration
		annotations map[string]string
		want        OmegaMatcher
	}{
		"every taint":  {[]corev1.Toleration{all}, nil, MatchError(ContainSubstring("tolerates every taint"))},
		"and a class":  {[]corev1.Toleration{all}, map[string]string{keys.CellClass: "default"}, Succeed()},
		"and the node": {[]corev1.Toleration{all, own}, nil, Succeed()},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Tolerations: c.tolerations}}
		pod.Annotations = c.annotations
		NewWithT(t).Expect(CheckIntent(pod)).To(c.want, name)
	}
}
