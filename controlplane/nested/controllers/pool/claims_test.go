package pool

import (
	"fmt"
	"math"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func TestFiftyClaimsGetFiftyTenants(t *testing.T) {
	t.Parallel()
	const size, count = 20, 50
	f := newFixture(t, served, size)
	f.Eventually(f.pool).Should(haveReason(v1alpha1.StartingReason))
	warm := f.available()
	f.makeReady(warm...)
	f.Eventually(f.pool).Should(haveReason(v1alpha1.ReadyCondition))

	created := make(chan error, count)
	for i := range count {
		go func() {
			created <- f.api.Create(f.ctx, &v1alpha1.TenantClaim{ObjectMeta: f.meta(fmt.Sprint("claim-", i)), Spec: v1alpha1.TenantClaimSpec{Pool: "ci"}})
		}()
	}
	tenants := sets.New[string]()
	for range count {
		f.Expect(<-created).To(Succeed())
	}
	for i := range count {
		name := fmt.Sprint("claim-", i)
		f.Eventually(f.claim).WithArguments(name).WithTimeout(3 * time.Minute).WithPolling(250 * time.Millisecond).Should(Satisfy((*v1alpha1.TenantClaim).Bound))
		m := f.member(f.claim(name).Spec.ClusterName)
		f.Expect(m.whole()).To(BeTrue())
		f.Expect(m.cp.Labels).To(HaveKeyWithValue(keys.Claim, name))
		tenants.Insert(m.cp.Name)
	}
	f.Expect(tenants).To(HaveLen(count))
	f.Expect(f.claimed()).To(And(HaveLen(count), ContainElements(warm)))
	f.Eventually(f.available).WithPolling(250 * time.Millisecond).Should(HaveLen(size))

	// The watches carry a deletion both ways.
	first, second := f.claim("claim-0"), f.claim("claim-1")
	f.Expect(f.api.Delete(f.ctx, first)).To(Succeed())
	f.Expect(f.api.Delete(f.ctx, &f.member(second.Spec.ClusterName).cluster)).To(Succeed())
	f.Eventually(func() []*v1alpha1.TenantClaim { return []*v1alpha1.TenantClaim{f.claim("claim-0"), f.claim("claim-1")} }).Should(HaveEach(BeNil()))
	f.Expect(f.all()).To(HaveLen(size + count - 2))
}

func TestTheLifetimeSleepAndBackupsBeginAtTheClaim(t *testing.T) {
	f := filled(t, 0)
	f.patch(f.pool(), `{"spec":{"size":1,"template":{"spec":{"profile":"trusted","lifetime":{"ttlSeconds":60},"sleep":{"afterIdleSeconds":60,"keepPods":true},
		"backup":{"schedule":"@hourly","storage":{"volume":{"claimName":"shelf"}}}}}}}`)
	f.fill()
	before := f.member(f.available()[0]).cp
	f.Expect(before.ExpiresAt()).To(BeZero())
	f.Expect(before.Spec.Backup).To(BeNil())
	f.Expect(before.Spec.Sleep).To(HaveField("AfterIdleSeconds", BeEquivalentTo(math.MaxInt32)))

	f.createClaim("lesser", v1alpha1.TenantClaimSpec{})
	f.Expect(f.reconcileClaim("lesser")).To(Succeed())
	f.Expect(f.claim("lesser")).To(haveReason(v1alpha1.ClaimRefusedReason), "its writer has not shown the right to use the profile")

	now := time.Now().Add(24 * time.Hour).Truncate(time.Second)
	f.base.Clock = clocktesting.NewFakePassiveClock(now)
	f.createClaim("demo", v1alpha1.TenantClaimSpec{Profile: "trusted", TTLSeconds: 3600})
	f.Expect(f.reconcileClaim("demo")).To(Succeed())
	f.Expect(f.claim("demo")).To(haveReason(v1alpha1.ReadyCondition))
	after := f.member(before.Name).cp
	f.Expect(after.ExpiresAt()).To(BeTemporally("==", now.Add(time.Hour)))
	f.Expect(after.Spec.Backup).To(HaveField("Schedule", "@hourly"))
	f.Expect(after.Spec.Sleep).To(Equal(&v1alpha1.Sleep{AfterIdleSeconds: 60, KeepPods: true}))
	after.Spec.Lifetime, after.Spec.Backup, after.Spec.Sleep.AfterIdleSeconds = v1alpha1.Lifetime{}, nil, math.MaxInt32
	f.Expect(after.Spec).To(Equal(before.Spec), "any other change could restart a pod")
}

func TestAClaimSurvivesBeingKilledAtEachWrite(t *testing.T) {
	for name, c := range map[string]struct{ size, writes int32 }{"from the pool": {2, 5}, "by a cold start": {0, 7}} {
		t.Run(name, func(t *testing.T) {
			f := filled(t, c.size)
			f.createClaim("demo", v1alpha1.TenantClaimSpec{})
			live := f.base.Client
			f.freezeCache()
			f.writes.Store(0)
			for range c.writes {
				f.writesLeft.Store(1)
				f.Expect(f.reconcileClaim("demo")).To(MatchError(errKilled))
				f.Expect(len(f.claimed())).To(BeNumerically("<=", 1))
			}
			f.revive()
			f.Expect(f.reconcileClaim("demo")).To(Succeed())
			f.Expect(f.writes.Load()).To(Equal(c.writes))
			tenant := f.claim("demo").Spec.ClusterName
			f.Expect(f.claimed()).To(ConsistOf(tenant))
			f.Expect(f.member(tenant)).To(Satisfy((*member).whole))

			f.base.Client = live
			f.Expect(f.api.Delete(f.ctx, f.claim("demo"))).To(Succeed())
			f.Eventually(func() *v1alpha1.TenantClaim {
				f.writesLeft.Store(1)
				f.Expect(f.reconcileClaim("demo")).To(MatchError(errKilled))
				return f.claim("demo")
			}).Should(BeNil())
			f.Expect(f.member(tenant).parts()).To(HaveEach(Not(Satisfy(exists))))
		})
	}
}

func TestALateWriteCannotBindASecondMember(t *testing.T) {
	f := filled(t, 2)
	f.createClaim("demo", v1alpha1.TenantClaimSpec{})
	f.writesLeft.Store(2)
	f.Expect(f.reconcileClaim("demo")).To(MatchError(errKilled))
	f.revive()
	first := f.member(f.claim("demo").Status.Reserved)

	f.report(&first.nested, "Ready", "False")
	f.Expect(f.reconcileClaim("demo")).To(Succeed())
	f.Expect(f.claim("demo")).To(And(haveReason(v1alpha1.ReadyCondition), HaveField("Spec.ClusterName", Not(Equal(first.cp.Name)))))
	first.cp.Labels[keys.Claim] = "demo"
	f.Expect(f.api.Update(f.ctx, &first.cp)).To(MatchError(ContainSubstring("the object has been modified")))
}

func TestATenantIsNeverReused(t *testing.T) {
	f := filled(t, 1)
	f.createClaim("demo", v1alpha1.TenantClaimSpec{})
	f.freezeCache()
	f.Expect(f.reconcileClaim("demo")).To(Succeed())
	used := f.claim("demo").Spec.ClusterName

	// Its finalizer is removed by hand, so its tenant stays. The cache still shows that tenant as unclaimed.
	f.Expect(f.api.Delete(f.ctx, f.claim("demo"))).To(Succeed())
	f.patch(f.claim("demo"), released)
	f.Expect(f.bind("demo")).NotTo(Equal(used))
	f.Expect(f.claim("demo")).To(haveReason(v1alpha1.TenantNotReadyReason))
}

func TestAClaimNamesOnlyItsOwnTenant(t *testing.T) {
	f := filled(t, 2)
	theirs := f.bind("theirs")
	f.Expect(f.api.Create(f.ctx, &clusterv1.Cluster{ObjectMeta: f.meta("plain"), Spec: clusterv1.ClusterSpec{Paused: new(true)}})).To(Succeed())
	for _, name := range []string{theirs, f.available()[0], "plain"} {
		f.createClaim("mine", v1alpha1.TenantClaimSpec{ClusterName: name})
		f.Expect(f.reconcileClaim("mine")).To(Succeed())
		f.Expect(f.claim("mine")).To(And(haveReason(v1alpha1.ClaimRefusedReason), Not(Satisfy((*v1alpha1.TenantClaim).Bound))))
		f.Expect(f.api.Delete(f.ctx, f.claim("mine"))).To(Succeed())
		f.Expect(f.reconcileClaim("mine")).To(Succeed())
		f.Expect(f.claim("mine")).To(BeNil())
		f.Expect(f.api.Get(f.ctx, f.key(name), &clusterv1.Cluster{})).To(Succeed())
	}

	f.createClaim("plain", v1alpha1.TenantClaimSpec{})
	f.Expect(f.reconcileClaim("plain")).To(Succeed())
	f.Expect(f.claim("plain")).To(haveReason(v1alpha1.NameTakenReason))
	f.Expect(f.claimed()).To(ConsistOf(theirs))
}

func TestAnUndeletedTenantGetsItsClaimBack(t *testing.T) {
	f := filled(t, 1)
	name := f.bind("demo")
	was := f.member(name)
	f.patch(&was.cp, `{"spec":{"lifetime":{"deletionProtection":true}}}`)
	f.Expect(f.reconcileClaim("demo")).To(Succeed())
	f.Eventually(func() error { return f.api.Delete(f.ctx, f.claim("demo"), client.DryRunAll) }).Should(MatchError(ContainSubstring("protected")))
	f.patch(&was.cp, `{"spec":{"lifetime":null}}`)
	f.Expect(f.reconcileClaim("demo")).To(Succeed())

	f.patch(&was.cluster, held)
	f.Expect(f.api.Delete(f.ctx, f.claim("demo"))).To(Succeed())
	f.Expect(f.reconcileClaim("demo")).To(Succeed())
	f.Expect(f.claim("demo")).To(haveReason(clusterv1.DeletingReason))
	f.Expect(f.member(name).nested).To(HaveField("ObjectMeta", And(HaveField("Annotations", BeEmpty()), HaveField("DeletionTimestamp", BeNil()))),
		"Cluster API deletes the rest, and the data is kept")
	f.patch(&was.cluster, released)
	f.Expect([]error{f.reconcileClaim("demo"), f.reconcileClaim("demo")}).To(HaveEach(Succeed()))
	f.Expect(f.claim("demo")).To(BeNil())

	f.createClaim("demo", v1alpha1.TenantClaimSpec{ClusterName: name})
	for _, part := range was.parts() {
		f.Expect(f.reconcileClaim("demo")).To(Succeed())
		f.Expect(f.claim("demo")).To(haveReason(v1alpha1.WaitingForClusterReason))
		part.SetResourceVersion("")
		part.SetDeletionTimestamp(nil)
		f.Expect(f.api.Create(f.ctx, part)).To(Succeed())
	}
	f.Expect([]error{f.reconcileClaim("demo"), f.reconcilePool()}).To(HaveEach(Succeed()))
	f.Expect(f.claim("demo").Bound()).To(BeTrue())
	f.Expect(f.available()).To(And(HaveLen(1), Not(ContainElement(name))))
}
