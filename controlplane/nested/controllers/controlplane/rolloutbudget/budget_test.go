package rolloutbudget

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestSlotsOutlastTheManagerButNotAControlPlaneThatHangs(t *testing.T) {
	g, budget, now := NewWithT(t), &Budget{Limit: 1}, time.Now()
	recorded := func() (map[client.ObjectKey]time.Time, error) {
		return map[client.ObjectKey]time.Time{{Name: "hangs"}: now}, nil
	}
	g.Expect(budget.take(client.ObjectKey{Name: "next"}, now.Add(rolloutTimeout), recorded)).To(BeFalse())
	g.Expect(budget.take(client.ObjectKey{Name: "next"}, now.Add(rolloutTimeout+time.Second), recorded)).To(BeTrue())
}
