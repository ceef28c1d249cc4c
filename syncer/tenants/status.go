package tenants

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

const (
	// usagePeriod bounds how often a busy tenant's status is written.
	usagePeriod = 30 * time.Second
	// resumeGrace is how long a ready tenant stays so while a new session reads its objects. Its pods run meanwhile.
	resumeGrace = 20 * time.Second
)

// onTheWay are the reasons of the Ready condition that need nothing from an admin.
var onTheWay = []string{infrav1.WaitingForClusterReason, infrav1.WaitingForControlPlaneReason, infrav1.StartingReason, infrav1.ReadyReason}

func (r *Registry) reportHealth(ctx context.Context, nc *infrav1.NestedCluster, s *session) (ctrl.Result, error) {
	usage := nc.Status.Usage
	// Our own write brings us back at once, so a count that keeps changing must not be taken each time.
	if t := s.tenant; t.HasSynced() && time.Since(s.counted) > usagePeriod/2 {
		s.counted, s.stray = time.Now(), r.stray(ctx, t)
		usage = &infrav1.Usage{
			Namespaces: int32(engine.Namespaces.In(t.Super).Count(engine.TenantIndex, t.ID)),
			Quota:      t.Used(),
		}
		for _, session := range t.Everywhere() {
			usage.Pods += int32(resources.Pods.In(session.Super).Count(engine.TenantIndex, t.ID))
		}
	}
	reason, message := infrav1.ReadyReason, ""
	switch err := s.tenant.Health(); {
	case errors.Is(err, engine.ErrUnreachable):
		reason, message = infrav1.UnreachableReason, err.Error()
	case errors.Is(err, engine.ErrUnreadable):
		reason, message = infrav1.UnreadableReason, "The API server answers, but the syncer "+err.Error()
	case errors.Is(err, engine.ErrReplaced):
		if strings.HasSuffix(string(s.tenant.Identity), wentBack) {
			err = engine.ErrWentBack
		}
		reason, message = infrav1.ReplacedReason, fmt.Sprintf("Nothing is synced, as %v. Restore its etcd; or remove the annotation %s, "+
			"which deletes every pod and volume that the API server does not know", err, keys.Identity)
	case errors.Is(err, engine.ErrStarting) && time.Since(s.began) < resumeGrace && meta.IsStatusConditionTrue(nc.Status.Conditions, infrav1.ReadyCondition):
		return ctrl.Result{RequeueAfter: resumeGrace}, nil
	case errors.Is(err, engine.ErrStarting) && !s.tenant.HasSynced() && wasOverLimit(nc):
		return ctrl.Result{}, nil // It is so until its lists have fitted.
	case err != nil:
		reason, message = infrav1.StartingReason, err.Error()
	}
	return ctrl.Result{RequeueAfter: usagePeriod}, r.report(ctx, nc, s, reason, message, usage)
}

func wasOverLimit(nc *infrav1.NestedCluster) bool {
	ready := meta.FindStatusCondition(nc.Status.Conditions, infrav1.ReadyCondition)
	return ready != nil && ready.Reason == infrav1.OverLimitReason
}

// report writes the status. The session may be nil.
func (r *Registry) report(ctx context.Context, nc *infrav1.NestedCluster, s *session, reason, message string, usage *infrav1.Usage) error {
	changed := nc.DeepCopy()
	changed.Status.Usage = usage
	var t *engine.Session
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
	// A tenant that is on its way to being ready will not get there, so it says why at once.
	if gap := r.setIsolation(ctx, changed, s); gap != nil && slices.Contains(onTheWay, reason) {
		reason, message = gap.Reason, gap.Message
	}
	if set(changed, infrav1.ReadyCondition, reason == infrav1.ReadyReason, reason, message); equality.Semantic.DeepEqual(changed.Status, nc.Status) {
		return nil
	}
	return r.Status().Patch(ctx, changed, lockedPatch(nc))
}
