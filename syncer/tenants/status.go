package tenants

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/cache"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

const (
	// usagePeriod bounds how often a busy tenant's status is written.
	usagePeriod = 30 * time.Second
	// resumeGrace is how long a ready tenant stays so while a new connection reads its objects. Its pods run meanwhile.
	resumeGrace = 20 * time.Second
)

// startingReasons are the reasons of the Ready condition that need nothing from an admin.
var startingReasons = []string{infrav1.WaitingForClusterReason, infrav1.WaitingForControlPlaneReason, infrav1.StartingReason, infrav1.ReadyReason}

func (r *Registry) reportHealth(ctx context.Context, nc *infrav1.NestedCluster, s *connection) (ctrl.Result, error) {
	usage := nc.Status.Usage
	// Each write of the status causes another reconcile, so a count that keeps changing must not be taken each time.
	if t := s.tenant; t.HasSynced() && r.Clock.Since(s.counted) > usagePeriod/2 {
		s.counted, s.publicPodAddress = r.Clock.Now(), r.findPublicPodAddress(ctx, t)
		usage = &infrav1.Usage{
			Namespaces: int32(engine.Namespaces.In(t.Sessions().Home().Super).Count(cache.TenantIndex, t.ID)),
			Quota:      t.Status().Used(),
		}
		for _, session := range t.Sessions().Synced() {
			usage.Pods += int32(resources.Pods.In(session.Super).Count(cache.TenantIndex, t.ID))
		}
	}
	reason, message := infrav1.ReadyReason, ""
	switch err := s.tenant.Status().Health(); {
	case errors.Is(err, engine.ErrUnreachable):
		reason, message = infrav1.UnreachableReason, err.Error()
	case errors.Is(err, engine.ErrUnreadable):
		reason, message = infrav1.UnreadableReason, "The API server answers, but the syncer "+err.Error()
	case errors.Is(err, engine.ErrReplaced):
		reason, message = infrav1.ReplacedReason, replacedMessage(err)
	case errors.Is(err, engine.ErrStarting) && r.Clock.Since(s.began) < resumeGrace && meta.IsStatusConditionTrue(nc.Status.Conditions, infrav1.ReadyCondition):
		return ctrl.Result{RequeueAfter: resumeGrace}, nil
	case errors.Is(err, engine.ErrStarting) && !s.tenant.HasSynced() && wasOverLimit(nc):
		return ctrl.Result{}, nil // The tenant stays over its limit until its lists have been read within that limit.
	case err != nil:
		reason, message = infrav1.StartingReason, err.Error()
	}
	return ctrl.Result{RequeueAfter: usagePeriod}, r.report(ctx, nc, s, reason, message, usage)
}

func wasOverLimit(nc *infrav1.NestedCluster) bool {
	ready := meta.FindStatusCondition(nc.Status.Conditions, infrav1.ReadyCondition)
	return ready != nil && ready.Reason == infrav1.OverLimitReason
}

// report writes the status. The connection may be nil.
func (r *Registry) report(ctx context.Context, nc *infrav1.NestedCluster, s *connection, reason, message string, usage *infrav1.Usage) error {
	changed := nc.DeepCopy()
	changed.Status.Usage = usage
	if !keepsPods(nc) {
		changed.Status.Sleep = nil
	}
	var t *engine.Tenant
	if s != nil {
		t = s.tenant
	}
	// The revision moves all the time, so it is stored only along with a change in what could be lost.
	if t != nil && reason == infrav1.ReadyReason && (!equality.Semantic.DeepEqual(usage, nc.Status.Usage) || outdated(nc.Status.Progress, t)) {
		changed.Status.Progress = s.progress(t.Identity)
	}
	changed.Status.Shard.Arriving = nc.Status.Shard.Arriving && !arrived(t)
	setCustomKinds(changed, t)
	setCompliance(changed, t)
	setLimits(changed, t, reason, message)
	// A starting tenant that cannot be isolated will never be ready, so its condition says why at once.
	if gap := r.setIsolation(ctx, changed, s); gap != nil && slices.Contains(startingReasons, reason) {
		reason, message = gap.Reason, gap.Message
	}
	setCondition(changed, infrav1.ReadyCondition, reason == infrav1.ReadyReason, reason, message)
	if equality.Semantic.DeepEqual(changed.Status, nc.Status) {
		return nil
	}
	return r.Status().Patch(ctx, changed, lockedPatch(nc))
}
