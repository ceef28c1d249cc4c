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
	// namedViolations is how many pods the PodsCompliant condition names. Each has an event in the tenant.
	namedViolations = 5
	maxMessage      = 4096
)

func setCondition(nc *infrav1.NestedCluster, of string, holds bool, reason, message string) {
	c := metav1.Condition{Type: of, Status: metav1.ConditionFalse, ObservedGeneration: nc.Generation, Reason: reason, Message: text.Clip(message, maxMessage)}
	if holds {
		c.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&nc.Status.Conditions, c)
	if of == infrav1.ReadyCondition {
		nc.Status.ObservedGeneration = nc.Generation
	}
}

func setCustomKinds(nc *infrav1.NestedCluster, t *engine.Tenant) {
	const of = infrav1.CustomKindsSyncedCondition
	if t == nil || len(t.Policy.CustomKinds) == 0 {
		meta.RemoveStatusCondition(&nc.Status.Conditions, of)
		return
	}
	// The last condition stays until each kind has been tried.
	if err := errors.Join(t.Status().SyncErrors()...); err == nil {
		setCondition(nc, of, true, infrav1.SyncedReason, "")
	} else if !errors.Is(err, engine.ErrStarting) {
		setCondition(nc, of, false, infrav1.NotSyncedReason, err.Error())
	}
}

// setCompliance leaves the last condition while there is no connection.
func setCompliance(nc *infrav1.NestedCluster, t *engine.Tenant) {
	if t == nil || !t.HasSynced() {
		return
	}
	violations := t.Status().Violations()
	if len(violations) == 0 {
		setCondition(nc, infrav1.PodsCompliantCondition, true, infrav1.CompliantReason, "")
		return
	}
	setCondition(nc, infrav1.PodsCompliantCondition, false, infrav1.ProfileTightenedReason,
		fmt.Sprintf("Running pods that the profile would now refuse: %d\n%v", len(violations), errors.Join(violations[:min(len(violations), namedViolations)]...)))
}

func setLimits(nc *infrav1.NestedCluster, t *engine.Tenant, reason, message string) {
	const of = infrav1.WithinLimitsCondition
	switch {
	case reason == infrav1.OverLimitReason:
		setCondition(nc, of, false, reason, message)
	case t == nil || !t.HasSynced():
	case len(t.Status().Slowed()) > 0:
		setCondition(nc, of, false, infrav1.SlowedReason, "The tenant is held to its profile's "+strings.Join(t.Status().Slowed(), " and "))
	case t.Status().OverQuota() != nil:
		setCondition(nc, of, false, infrav1.OverQuotaReason, fmt.Sprint("Objects wait, having ", t.Status().OverQuota()))
	default:
		setCondition(nc, of, true, infrav1.WithinLimitsReason, "")
	}
}

// setIsolation returns the condition if it keeps the tenant's pods from starting. The connection may be nil.
func (r *Registry) setIsolation(ctx context.Context, nc *infrav1.NestedCluster, s *connection) *metav1.Condition {
	const of = infrav1.NetworkIsolatedCondition
	p, err := r.policy(ctx, nc)
	if r.Probe == nil || err != nil {
		return nil
	}
	finding, probed := r.Probe.Finding()
	outside, known := r.outside(ctx, p)
	switch {
	// The last condition stays, as the next syncer goes by it.
	case !probed, !known, finding.Reason == infrav1.NotProbedReason && meta.IsStatusConditionTrue(nc.Status.Conditions, of):
	case p.Isolated():
		var publicPodAddress []netip.Addr
		if s != nil && s.tenant != nil {
			s.tenant.Sessions().Home().Enqueue(networkpolicy.IsolationKey)
			if address, err := netip.ParseAddr(s.publicPodAddress); err == nil {
				publicPodAddress = append(publicPodAddress, address)
			}
		}
		reason, message := finding.Judge(p, outside, publicPodAddress...)
		c := metav1.Condition{Type: of, Status: metav1.ConditionFalse, ObservedGeneration: nc.Generation, Reason: reason, Message: message}
		switch reason {
		case infrav1.EnforcedReason:
			c.Status = metav1.ConditionTrue
		case infrav1.NotProbedReason:
			c.Status = metav1.ConditionUnknown
		}
		meta.SetStatusCondition(&nc.Status.Conditions, c)
	case finding.Reason == infrav1.NotEnforcedReason:
		setCondition(nc, of, false, finding.Reason, "The cluster does not enforce NetworkPolicies, so any pod can dial any other")
	default:
		setCondition(nc, of, false, infrav1.OpenProfileReason, fmt.Sprintf("The profile %q does not isolate the tenant's network", p.Profile))
	}
	if c := meta.FindStatusCondition(nc.Status.Conditions, of); c != nil && p.Isolated() && c.Status != metav1.ConditionTrue && c.Reason != infrav1.OpenProfileReason {
		return c
	}
	return nil
}

// outside returns the addresses that count as the internet under a profile. It is not ok until the cluster's addresses are known.
func (r *Registry) outside(ctx context.Context, p policy.Policy) (_ *netipx.IPSet, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	cluster, err := r.Addresses.Cluster(ctx)
	return cluster.Outside(&p.TenantProfileSpec), err == nil
}

// findPublicPodAddress returns the least address of a pod that the address watcher does not know to be the super cluster's, or "".
func (r *Registry) findPublicPodAddress(ctx context.Context, t *engine.Tenant) string {
	if r.Probe == nil || !t.Policy.Isolated() {
		return ""
	}
	outside, known := r.outside(ctx, t.Policy)
	if found := networkpolicy.Stray(t.Sessions().Home(), outside); known && len(found) > 0 {
		return found[0].String()
	}
	return ""
}
