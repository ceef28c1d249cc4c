package pool

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const (
	newVersion = `{"spec":{"template":{"spec":{"version":"v1.34.4"}}}}`
	// held stands for Cluster API's finalizer.
	held, released = `{"metadata":{"finalizers":["example.com/held"]}}`, `{"metadata":{"finalizers":null}}`
)

func TestAFullPoolWritesNothing(t *testing.T) {
	f := filled(t, 2)
	f.Expect(f.pool()).To(haveReason(v1alpha1.StartingReason))
	f.bind("demo")
	f.fill()
	f.Expect(f.reconcilePool()).To(Succeed())
	f.Expect(f.pool()).To(And(haveReason(v1alpha1.ReadyCondition), HaveField("Status.Ready", BeEquivalentTo(2))))

	f.writes.Store(0)
	f.Expect([]error{f.reconcilePool(), f.reconcileClaim("demo")}).To(HaveEach(Succeed()))
	f.Expect(f.writes.Load()).To(BeZero())
}

func TestATemplateChangeReplacesOnlyUnclaimedMembers(t *testing.T) {
	f := filled(t, 2)
	claimed := f.bind("early")
	outdated := f.available()[0]
	f.patch(&f.member(outdated).cluster, held)
	f.patch(f.pool(), newVersion)

	late := f.bind("late")
	f.Expect(late).NotTo(Equal(outdated), "a claim that comes before the pool's controller")
	f.Expect(f.member(late).cp.Spec.Version).To(Equal("v1.34.4"))

	f.Expect(f.reconcilePool()).To(Succeed())
	m := f.member(outdated)
	f.Expect(deleting(&m.cluster)).To(BeTrue())
	f.Expect(m.nested.Annotations).To(HaveKeyWithValue(keys.Purge, "true"))
	f.Expect(f.available()).To(And(HaveLen(2), HaveEach(WithTransform(func(name string) string { return f.member(name).cp.Spec.Version }, Equal("v1.34.4")))))
	f.Expect(f.member(claimed)).To(Satisfy((*member).ready))
	f.Expect(f.member(claimed).cp.Spec.Version).To(Equal("v1.34.3"))

	f.Expect(f.api.Delete(f.ctx, f.pool())).To(Succeed())
	f.patch(&m.cluster, released)
	f.Expect([]error{f.reconcilePool(), f.reconcilePool(), f.reconcileClaim("early")}).To(HaveEach(Succeed()))
	f.Expect(f.all()).To(ConsistOf(claimed, late))
	f.Expect(f.claim("early")).To(haveReason(v1alpha1.ReadyCondition))
}

func TestMembersThatDoNotGoBoundThePool(t *testing.T) {
	f := filled(t, 1)
	for _, version := range []string{"4", "5", "6"} {
		for _, name := range f.available() {
			f.patch(&f.member(name).cluster, held)
		}
		f.patch(f.pool(), `{"spec":{"template":{"spec":{"version":"v1.34.`+version+`"}}}}`)
		f.Expect(f.reconcilePool()).To(Succeed())
	}
	f.Expect(f.all()).To(HaveLen(2))
	f.Expect(f.pool().Status.Conditions[0].Message).To(ContainSubstring("wait until"))
}

func TestSurplusAndStuckMembersGo(t *testing.T) {
	f := filled(t, 1)
	ready := f.available()[0]
	f.patch(f.pool(), `{"spec":{"size":2}}`)
	f.Expect(f.reconcilePool()).To(Succeed())
	before := f.available()

	f.base.Clock = clocktesting.NewFakePassiveClock(time.Now().Add(unreadyTimeout + time.Minute))
	f.Expect(f.reconcilePool()).To(Succeed())
	f.Expect(f.available()).To(And(HaveLen(2), ContainElement(ready), Not(ConsistOf(before))))

	f.base.Clock = clocktesting.NewFakePassiveClock(time.Now())
	f.patch(f.pool(), `{"spec":{"size":1}}`)
	f.Expect(f.reconcilePool()).To(Succeed())
	f.Expect(f.available()).To(ConsistOf(ready))
}

func TestAnOldMemberOutlastsABriefFaultOfItsCluster(t *testing.T) {
	f := filled(t, 1)
	before, now := f.available(), time.Now().Add(time.Hour)
	cluster := &f.member(before[0]).cluster
	cluster.Status.Conditions[0].Status, cluster.Status.Conditions[0].LastTransitionTime = metav1.ConditionFalse, metav1.NewTime(now)
	f.Expect(f.api.Status().Update(f.ctx, cluster)).To(Succeed())

	f.base.Clock = clocktesting.NewFakePassiveClock(now.Add(time.Minute))
	f.Expect(f.reconcilePool()).To(Succeed())
	f.Expect(f.pool()).To(haveReason(v1alpha1.StartingReason))
	f.Expect(f.available()).To(Equal(before))
}

func TestAPausedMemberIsNotStuck(t *testing.T) {
	f := filled(t, 1)
	before := f.available()
	f.patch(&f.member(before[0]).cluster, `{"spec":{"paused":true}}`)
	f.base.Clock = clocktesting.NewFakePassiveClock(time.Now().Add(unreadyTimeout + time.Minute))
	f.Expect(f.reconcilePool()).To(Succeed())
	f.Expect(f.all()).To(Equal(before))
	f.Expect(f.available()).To(Equal(before))
}

func TestAPoolSurvivesBeingKilledAtEachWrite(t *testing.T) {
	f := filled(t, 1)
	// Each run is killed at its first write, until a run has nothing left to write.
	f.patch(f.pool(), newVersion)
	kills := 0
	for f.writesLeft.Store(1); f.reconcilePool() != nil; f.writesLeft.Store(1) {
		kills++
		f.Expect(kills).To(BeNumerically("<", 20))
		f.Expect(len(f.all())).To(BeNumerically("<=", 2))
	}
	f.Expect(kills).To(BeNumerically(">=", 8), "five writes discard a member, and three create one")
	f.Expect(f.all()).To(HaveLen(1))
	f.Expect(f.member(f.all()[0])).To(Satisfy((*member).whole))
	f.Expect(f.member(f.all()[0]).cp.Spec.Version).To(Equal("v1.34.4"))
}

func TestAStaleCacheNeitherOverfillsNorDeletesAClaimedMember(t *testing.T) {
	f := filled(t, 1)
	live := f.base.Client
	f.patch(f.pool(), `{"spec":{"size":2}}`)
	f.freezeCache()
	f.Expect([]error{f.reconcilePool(), f.reconcilePool(), f.reconcilePool()}).To(HaveEach(Succeed()))
	f.Expect(f.all()).To(HaveLen(2))

	f.base.Client = live
	f.makeReady(f.available()...)
	members, err := listUnclaimed(f.ctx, f.api, f.key("ci"))
	f.Expect(members, err).To(HaveLen(2))
	f.bind("a")
	f.bind("b")
	for _, m := range members {
		f.Expect(memberWriter{f.base}.discard(f.ctx, m)).To(MatchError(ContainSubstring("the object has been modified")))
		f.Expect(f.member(m.cp.Name)).To(Satisfy((*member).ready))
	}
}

func TestTheSchemaRefusesWhatTenantsCannotShare(t *testing.T) {
	f := filled(t, 0)
	for message, change := range map[string]func(*v1alpha1.TenantTemplateSpec){
		"share an issuer":  func(s *v1alpha1.TenantTemplateSpec) { s.ServiceAccountIssuer = "https://example.com" },
		"a node port":      func(s *v1alpha1.TenantTemplateSpec) { s.Expose.NodePort = &v1alpha1.NodePortExposure{Port: 30000} },
		"v1.33.0 or later": func(s *v1alpha1.TenantTemplateSpec) { s.Version = "1.34" },
	} {
		pool := f.pool()
		change(&pool.Spec.Template.Spec)
		f.Expect(f.api.Update(f.ctx, pool)).To(MatchError(ContainSubstring(message)))
	}
	f.patch(f.pool(), `{"spec":{"template":{"spec":{"expose":{"nodePort":{}}}}}}`)
}
