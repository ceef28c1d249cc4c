package policy

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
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

func TestATargetIsNoWayOutOfCells(t *testing.T) {
	cellsOnly := Policy{TenantProfileSpec: infrav1.TenantProfileSpec{Placement: infrav1.PlacementPolicy{
		Default: infrav1.PlaceCell, Targets: infrav1.TargetPolicy{Names: []string{"*"}},
	}}}
	g := NewWithT(t)
	g.Expect(cellsOnly.ChoosePlacement("target/any")).Error().To(MatchError(ContainSubstring("does not allow")))
	g.Expect(cellsOnly.AllowsTarget("any", nil)).To(BeFalse())
}
