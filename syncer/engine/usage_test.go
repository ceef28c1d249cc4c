package engine

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestQuotaCountsATargetOnceThroughAllItsLinks(t *testing.T) {
	g, e := newEngine(t)
	session := syncedSession(t, e, acme, 0)
	type totals struct{ pods, claims int64 }
	used := func() totals {
		all := e.clusters.usage.ledger.Used(acme.ID)
		return totals{all["count/pods"], all["count/persistentvolumeclaims"]}
	}
	connect := func() {
		e.SetTarget("east", &Cluster{Name: "east", Link: eastLink(t, e, "")})
		g.Eventually(session.Sessions().In).WithArguments("east").ShouldNot(BeNil())
	}

	e.SetTarget("east", &Cluster{Name: "east"})
	g.Expect(e.Clusters().Counted("east")).To(BeFalse())
	connect()
	g.Expect(e.Clusters().Counted("east")).To(BeTrue())
	g.Expect(used()).To(Equal(totals{1, 1}))
	connect()
	g.Expect(used()).To(Equal(totals{1, 1}), "after a new token")
	e.SetTarget("east", &Cluster{Name: "east"})
	g.Expect(used()).To(Equal(totals{1, 1}), "while it is silent")

	half := eastLink(t, e, "namespaces")
	e.SetTarget("east", &Cluster{Name: "east", Link: half})
	g.Eventually(half.caches.all).Should(HaveLen(3))
	g.Eventually(half.caches.get(testPods.GroupVersionResource).Synced()).Should(BeClosed())
	g.Eventually(half.caches.get(testClaims.GroupVersionResource).Synced()).Should(BeClosed())
	g.Expect(used()).To(Equal(totals{1, 1}), "while it lists only a part")
	e.SetTarget("east", &Cluster{Name: "east", Link: half, Lost: true})
	g.Expect(used()).To(Equal(totals{0, 1}), "once it is lost")

	connect()
	g.Expect(used()).To(Equal(totals{1, 1}), "on its return")
	e.SetTarget("east", nil)
	g.Expect(used()).To(BeZero())
	g.Expect(e.Clusters().Counted("east")).To(BeFalse())
}
