package tenants

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"go4.org/netipx"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networkpolicy"
)

const (
	// namedBreaches is how many pods the PodsCompliant condition names. Each has an event in the tenant.
	namedBreaches = 5
	maxMessage    = 4096
)

func set(nc *infrav1.NestedCluster, of string, holds bool, reason, message string) {
	c := metav1.Condition{Type: of, Status: metav1.ConditionFalse, ObservedGeneration: nc.Generation, Reason: reason, Message: text.Clip(message, maxMessage)}
	if holds {
		c.Status = metav1.ConditionTrue
	}
	if meta.SetStatusCondition(&nc.Status.Conditions, c); of == infrav1.ReadyCondition {
		nc.Status.ObservedGeneration = nc.Generation
	}
}

func setCustomKinds(nc *infrav1.NestedCluster, t *engine.Session) {
	const of = infrav1.CustomKindsSyncedCondition
	if t == nil || len(t.Policy.CustomKinds) == 0 {
		meta.RemoveStatusCondition(&nc.Status.Conditions, of)
		return
	}
	// What was last said stands until each kind has been tried.
	if err := errors.Join(t.SyncErrors()...); err == nil {
		set(nc, of, true, infrav1.SyncedReason, "")
	} else if !errors.Is(err, engine.ErrStarting) {
		set(nc, of, false, infrav1.NotSyncedReason, err.Error())
	}
}

// setCompliance leaves what was last said while there is no session.
func setCompliance(nc *infrav1.NestedCluster, t *engine.Session) {
	if t == nil || !t.HasSynced() {
		return
	}
	breaches := t.Violations()
	if len(breaches) == 0 {
		set(nc, infrav1.PodsCompliantCondition, true, infrav1.CompliantReason, "")
		return
	}
	set(nc, infrav1.PodsCompliantCondition, false, infrav1.ProfileTightenedReason,
		fmt.Sprintf("Running pods that the profile would now refuse: %d\n%v", len(breaches), errors.Join(breaches[:min(len(breaches), namedBreaches)]...)))
}

func setLimits(nc *infrav1.NestedCluster, t *engine.Session, reason, message string) {
	const of = infrav1.WithinLimitsCondition
	switch {
	case reason == infrav1.OverLimitReason:
		set(nc, of, false, reason, message)
	case t == nil || !t.HasSynced():
	case len(t.Slowed()) > 0:
		set(nc, of, false, infrav1.SlowedReason, "The tenant is held to its profile's "+strings.Join(t.Slowed(), " and "))
	case t.OverQuota() != nil:
		set(nc, of, false, infrav1.OverQuotaReason, fmt.Sprint("Objects wait, having ", t.OverQuota()))
	default:
		set(nc, of, true, infrav1.WithinLimitsReason, "")
	}
}

// setIsolation returns the condition if it keeps the tenant's pods from starting. The session may be nil.
func (r *Registry) setIsolation(ctx context.Context, nc *infrav1.NestedCluster, s *session) *metav1.Condition {
	const of = infrav1.NetworkIsolatedCondition
	p, err := r.policy(ctx, nc)
	if r.Probe == nil || err != nil {
		return nil
	}
	finding, probed := r.Probe.Finding()
	outside, surveyed := r.outside(ctx, p)
	switch {
	// What was last said stands, as the next syncer goes by it.
	case !probed, !surveyed, finding.Reason == infrav1.NotProbedReason && meta.IsStatusConditionTrue(nc.Status.Conditions, of):
	case p.Isolated():
		var stray []netip.Addr
		if s != nil && s.tenant != nil {
			s.tenant.Enqueue(networkpolicy.IsolationKey)
			if address, err := netip.ParseAddr(s.stray); err == nil {
				stray = append(stray, address)
			}
		}
		reason, message := finding.Judge(p, outside, stray...)
		c := metav1.Condition{Type: of, Status: metav1.ConditionFalse, ObservedGeneration: nc.Generation, Reason: reason, Message: message}
		switch reason {
		case infrav1.EnforcedReason:
			c.Status = metav1.ConditionTrue
		case infrav1.NotProbedReason:
			c.Status = metav1.ConditionUnknown
		}
		meta.SetStatusCondition(&nc.Status.Conditions, c)
	case finding.Reason == infrav1.NotEnforcedReason:
		set(nc, of, false, finding.Reason, "The cluster does not enforce NetworkPolicies, so any pod can dial any other")
	default:
		set(nc, of, false, infrav1.OpenProfileReason, fmt.Sprintf("The profile %q does not isolate the tenant's network", p.Profile))
	}
	if c := meta.FindStatusCondition(nc.Status.Conditions, of); c != nil && p.Isolated() && c.Status != metav1.ConditionTrue && c.Reason != infrav1.OpenProfileReason {
		return c
	}
	return nil
}

// outside returns the addresses that count as the internet under a profile. It is not ok before the first survey.
func (r *Registry) outside(ctx context.Context, p policy.Policy) (_ *netipx.IPSet, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	cluster, err := r.Survey.Cluster(ctx)
	return cluster.Outside(&p.TenantProfileSpec), err == nil
}

// stray returns the least address of a pod that the survey does not know to be the super cluster's, or "".
func (r *Registry) stray(ctx context.Context, t *engine.Session) string {
	if r.Probe == nil || !t.Policy.Isolated() {
		return ""
	}
	outside, surveyed := r.outside(ctx, t.Policy)
	if found := networkpolicy.Stray(t, outside); surveyed && len(found) > 0 {
		return found[0].String()
	}
	return ""
}
