package networkpolicy

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/enforcing"
)

func TestProbeGivesTheCNITimeToCoverANewAgent(t *testing.T) {
	const enforced, notEnforced, notProbed = infrav1.EnforcedReason, infrav1.NotEnforcedReason, infrav1.NotProbedReason
	for name, c := range map[string]struct {
		known string
		age   time.Duration
		open  bool
		want  string
	}{
		"a new agent is open":                {enforced, 0, true, notProbed},
		"an old agent is open":               {enforced, time.Hour, true, notEnforced},
		"a new agent is open at first":       {notProbed, 0, true, notEnforced},
		"a new agent is open as others were": {notEnforced, 0, true, notEnforced},
		"a new agent is closed":              {notEnforced, 0, false, enforced},
	} {
		t.Run(name, func(t *testing.T) {
			g, super := NewWithT(t), fake.NewClientBuilder().Build()
			agent, err := enforcing.Start(t.Context(), super, "provider")
			g.Expect(err).NotTo(HaveOccurred())
			defer agent.Close()
			agent.Open.Store(c.open)
			agent.Pod.Status.Conditions[0].LastTransitionTime = metav1.NewTime(time.Now().Add(-c.age))
			g.Expect(super.Status().Update(t.Context(), agent.Pod)).To(Succeed())

			probe := &Probe{Live: super, Clock: clock.RealClock{}, Namespace: "provider"}
			probe.finding.Store(&Finding{Reason: c.known})
			g.Expect(probe.try(t.Context()).Reason).To(Equal(c.want))
		})
	}
}
