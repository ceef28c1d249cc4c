package engine

import (
	"slices"

	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

// A session has a branch in each target that answers. A branch is a Tenant whose Below is that target, so a kind runs
// there as it does at home. It shares the tenant's caches, limits and dispatcher with the home session.

// Home returns the session with the cluster that the syncer runs in.
func (t *Session) Home() *Session { return t.home }

// Targets returns all that exist, whether the tenant may use them or not.
func (t *Session) Targets() []*Target { return t.home.engine.Targets() }

// TargetNamed returns one of Targets, or nil.
func (t *Session) TargetNamed(name string) *Target { return t.home.engine.Target(name) }

// At returns the session with a target, or with "" the home session. It is nil unless its caches may be read.
func (t *Session) At(target string) *Session {
	for _, session := range t.Everywhere() {
		if session.TargetName() == target {
			return session
		}
	}
	return nil
}

// Lost reports whether a target has been out of the session's sight for its grace period.
func (t *Session) Lost(target string) bool {
	known := t.TargetNamed(target)
	return known != nil && known.Lost && t.At(target) == nil
}

// Everywhere returns the home session, and then each branch whose caches may be read.
func (t *Session) Everywhere() []*Session {
	all := []*Session{t.home}
	for _, branch := range t.home.branchList() {
		if branch.HasSynced() {
			all = append(all, branch)
		}
	}
	return all
}

// EnqueueEverywhere is Enqueue for the home session and each branch.
func (t *Session) EnqueueEverywhere(key Key) {
	t.home.Enqueue(key)
	for _, branch := range t.home.branchList() {
		branch.Enqueue(key)
	}
}

func (t *Session) branchList() []*Session { return ptr.Deref(t.branches.Load(), nil) }

// branchOut starts the branches that a warm session lacks. The caller holds the engine's branching lock.
func (t *Session) branchOut() {
	for _, target := range t.Targets() {
		has := slices.ContainsFunc(t.branchList(), func(branch *Session) bool { return branch.Target.Name == target.Name })
		if has || target.Link == nil || t.ctx.Err() != nil {
			continue
		}
		settings := t.Settings
		settings.Target, settings.Shard, settings.Arriving = target, targetcluster.Shard, false
		branch := target.Link.engine.newTenant(klog.NewContext(t.ctx, klog.FromContext(t.ctx).WithValues("target", target.Name)), settings, t.changed)
		branch.home, branch.Tenant, branch.meter, branch.dispatch, branch.metrics = t, t.Tenant, t.meter, t.dispatch, t.metrics
		branch.foreground.Took, branch.paced.Took = t.foreground.Took, t.paced.Took
		watches, late := branch.begin(t.engine.TargetKinds(settings))
		t.branches.Store(new(append(slices.Clone(t.branchList()), branch)))
		go branch.grow(watches, late)
	}
}

// grow makes a new branch warm. Quota counts its target first, as a warm branch lets go the pods that waited for that.
func (t *Session) grow(watches []Watch, late []Controller) {
	stores, err := t.awaitCaches(t.ctx, watches)
	if err != nil {
		return
	}
	home := t.home.engine
	home.branching.Lock()
	if t.ctx.Err() == nil {
		home.count(t.Target.Name, t.Target.Link)
	}
	home.branching.Unlock()
	if t.ctx.Err() == nil {
		t.warmUp(watches, stores)
		t.attachLate(late)
		t.home.flow()
	}
}

// prune ends the branch in a target, and returns when none of its reconciles runs. The caller holds the branching lock.
func (t *Session) prune(target string) {
	all := t.branchList()
	if i := slices.IndexFunc(all, func(branch *Session) bool { return branch.Target.Name == target }); i >= 0 {
		t.branches.Store(new(slices.Delete(slices.Clone(all), i, i+1)))
		all[i].engine.Disconnect(t.ID)
	}
}

// flow lets the work of the session and its branches run while the tenant answers, and returns how many keys wait in
// the one that has most.
func (t *Session) flow() (most int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, session := range t.Everywhere() {
		waiting := 0
		for _, lane := range session.lanes() {
			waiting += lane.Len()
			lane.Pause(t.unreachable != nil)
		}
		most = max(most, waiting)
	}
	return most
}

// refresh shows the handlers all that exists again, as what a cluster holds depends on which targets there are.
func (t *Session) refresh() {
	t.dispatch.do(func() {
		t.refreshing.Store(true)
		defer t.refreshing.Store(false)
		for cluster, side := range map[*Cluster]handlers{t.Tenant: t.onAbove, t.Super: t.onBelow} {
			for resource, all := range side {
				s := cluster.store(resource)
				for _, r := range t.existing(s) {
					t.handle(all, nil, s.table.unpack(r))
				}
			}
		}
	})
}
