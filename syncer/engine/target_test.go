package engine

import (
	"context"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/fairqueue"
)

func TestATargetIsLostOnlyWhileItsCachesAreEmpty(t *testing.T) {
	g, e := homeEngine(t)
	session, half, whole := warmSession(e, acme), farLink(t, e, "pods"), farLink(t, e, "")
	e.SetTarget("east", &Target{Name: "east", Link: half})
	g.Expect(session.Lost("east")).To(BeFalse())
	e.SetTarget("east", &Target{Name: "east", Link: half, Lost: true})
	g.Eventually(half.stores).Should(HaveLen(3))
	g.Expect(half.Filling()).To(BeTrue())
	g.Expect(session.Lost("east")).To(BeTrue())

	e.SetTarget("east", &Target{Name: "east", Link: whole, Lost: true})
	g.Eventually(session.Lost).WithArguments("east").Should(BeFalse())
	g.Eventually(whole.stores).Should(HaveLen(4))
	g.Expect(whole.Filling()).To(BeFalse(), "no branch waits for events")
}

// withNamespaces gives a session a cache of so many, whose handler enqueues each.
func withNamespaces(g *WithT, t *Session, count int) {
	s, watch := fed(Namespaces, observer{})
	s.s.super = false
	for i := range count {
		g.Expect(watch.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i)}})).To(Succeed())
	}
	t.Tenant = &Cluster{stores: map[schema.GroupVersionResource]*store{Namespaces.GroupVersionResource: s.s}}
	t.onAbove[Namespaces.GroupVersionResource] = []handler{typed(Namespaces.EnqueueSelf)}
}

func dispatched(t *Session) {
	done := make(chan struct{})
	t.dispatch.do(func() { close(done) })
	<-done
}

func TestATargetsNewsReachesOnlyThoseItConcerns(t *testing.T) {
	labelled := func(region string) *Target { return &Target{Name: "east", Labels: map[string]string{"region": region}} }
	for name, c := range map[string]struct {
		before, now     *Target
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
			g, e := homeEngine(t)
			e.Uses = func(*Session, string) bool { return c.uses }
			e.SetTarget("east", c.before)
			settings := acme
			settings.Policy.Placement.Targets.Names = []string{"*"}
			settings.Policy.Placement.Targets.Selector = labelled("eu").Labels
			session := warmSession(e, settings, Controller{Name: Namespaces.Kind})
			withNamespaces(g, session, 1)
			e.SetTarget("east", c.now)
			dispatched(session)
			g.Expect(session.foreground.Backlog() > 0).To(Equal(c.concerned))
		})
	}
}

func TestATargetsNewsDoesNotHoldUpAChange(t *testing.T) {
	const existing = 10
	g, e := homeEngine(t)
	e.queue, e.Uses = fairqueue.New[Key](1), func(*Session, string) bool { return true }
	order := make(chan string, existing+1)
	session := warmSession(e, acme, Controller{Name: Namespaces.Kind, Reconcile: func(_ context.Context, _ *Session, key Key) error {
		order <- key.Name
		return nil
	}})
	withNamespaces(g, session, existing)
	e.SetTarget("east", &Target{Name: "east"})
	dispatched(session)
	session.Enqueue(Namespaces.Key("", "new"))
	session.flow()
	g.Eventually(order).Should(HaveLen(existing + 1))
	g.Expect([]string{<-order, <-order}).To(ContainElement("new"))
}
