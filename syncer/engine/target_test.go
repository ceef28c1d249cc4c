package engine

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/fairqueue"
)

func TestATargetIsLostOnlyWhileItsCachesAreEmpty(t *testing.T) {
	g, e := newEngine(t)
	session, half, whole := syncedSession(t, e, acme, 0), eastLink(t, e, "pods"), eastLink(t, e, "")
	e.SetTarget("east", &Cluster{Name: "east", Link: half})
	g.Expect(session.Sessions().Lost("east")).To(BeFalse())
	e.SetTarget("east", &Cluster{Name: "east", Link: half, Lost: true})
	g.Eventually(half.caches.all).Should(HaveLen(3))
	g.Expect(half.Syncing()).To(BeTrue())
	g.Expect(session.Sessions().Lost("east")).To(BeTrue())

	e.SetTarget("east", &Cluster{Name: "east", Link: whole, Lost: true})
	g.Eventually(session.Sessions().Lost).WithArguments("east").Should(BeFalse())
	g.Eventually(whole.caches.all).Should(HaveLen(4))
	g.Expect(whole.Syncing()).To(BeFalse(), "no session waits for events")
}

func TestATargetsNewsReachesOnlyThoseItConcerns(t *testing.T) {
	labelled := func(region string) *Cluster {
		return &Cluster{Name: "east", Labels: map[string]string{"region": region}}
	}
	for name, c := range map[string]struct {
		before, now     *Cluster
		uses, concerned bool
	}{
		"never allowed":            {before: labelled("us"), now: labelled("asia")},
		"added, and not allowed":   {now: labelled("us")},
		"added, and allowed":       {now: labelled("eu"), concerned: true},
		"no longer allowed":        {before: labelled("eu"), now: labelled("us"), concerned: true},
		"not allowed, but used":    {before: labelled("us"), now: labelled("asia"), uses: true, concerned: true},
		"not allowed, and deleted": {before: labelled("us"), concerned: true},
	} {
		t.Run(name, func(t *testing.T) {
			g, e := newEngine(t, Controller{Name: Namespaces.Kind, Watches: []Watch{resyncWatch}, HasObjectsIn: func(*Session, string) bool { return c.uses }})
			e.SetTarget("east", c.before)
			settings := acme
			settings.Policy.Placement.Targets.Names = []string{"*"}
			settings.Policy.Placement.Targets.Selector = labelled("eu").Labels
			session := syncedSession(t, e, settings, 1)
			e.SetTarget("east", c.now)
			dispatched(session)
			g.Expect(session.foreground.Backlog() > 0).To(Equal(c.concerned))
		})
	}
}

func TestATargetsNewsDoesNotHoldUpAChange(t *testing.T) {
	const existing = 10
	order := make(chan string, existing+1)
	g, e := newEngine(t, Controller{
		Name: Namespaces.Kind, Watches: []Watch{resyncWatch}, HasObjectsIn: func(*Session, string) bool { return true },
		Reconcile: func(_ context.Context, _ *Session, key Key) error {
			order <- key.Name
			return nil
		},
	})
	e.clusters.home().Link.workers = fairqueue.New[Key](1)
	session := syncedSession(t, e, acme, existing)
	e.SetTarget("east", &Cluster{Name: "east"})
	dispatched(session)
	session.Enqueue(Namespaces.Key("", "new"))
	session.Sessions().pauseOrResume()
	g.Eventually(order).Should(HaveLen(existing + 1))
	g.Expect([]string{<-order, <-order}).To(ContainElement("new"))
}

func TestOnlyATargetsLabelsChangeWithoutANewSession(t *testing.T) {
	g, e := newEngine(t)
	settings := acme
	settings.Policy.Placement.Targets = infrav1.TargetPolicy{Names: []string{"*"}, Selector: map[string]string{"region": "eu"}}
	sessions, link := syncedSession(t, e, settings, 0).Sessions(), eastLink(t, e, "")
	e.SetTarget("east", &Cluster{Name: "east", Link: link})
	g.Eventually(sessions.In).WithArguments("east").ShouldNot(BeNil())
	first := sessions.In("east")
	g.Expect(first.Allowed()).To(BeFalse())

	e.SetTarget("east", &Cluster{Name: "east", Link: link, Labels: settings.Policy.Placement.Targets.Selector})
	g.Expect(sessions.In("east")).To(BeIdenticalTo(first))
	g.Expect(first.ctx.Err()).To(Succeed())
	g.Expect(first.Allowed()).To(BeTrue())

	e.SetTarget("east", &Cluster{Name: "east", Link: link, Routed: true})
	g.Expect(first.ctx.Err()).To(MatchError(context.Canceled))
}
