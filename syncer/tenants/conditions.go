package tenants

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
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

func setCustomKinds(nc *infrav1.NestedCluster, t *engine.Tenant) {
	const of = infrav1.CustomKindsSyncedCondition
	if t == nil || len(t.Policy.CustomKinds) == 0 {
		meta.RemoveStatusCondition(&nc.Status.Conditions, of)
		return
	}
	// What was last said stands until each kind has been tried.
	if err := errors.Join(t.Troubles()...); err == nil {
		set(nc, of, true, infrav1.SyncedReason, "")
	} else if !errors.Is(err, engine.ErrStarting) {
		set(nc, of, false, infrav1.NotSyncedReason, err.Error())
	}
}

// setCompliance leaves what was last said while there is no session.
func setCompliance(nc *infrav1.NestedCluster, t *engine.Tenant) {
	if t == nil || !t.Warm() {
		return
	}
	breaches := t.Breaches()
	if len(breaches) == 0 {
		set(nc, infrav1.PodsCompliantCondition, true, infrav1.CompliantReason, "")
		return
	}
	set(nc, infrav1.PodsCompliantCondition, false, infrav1.ProfileTightenedReason,
		fmt.Sprintf("Running pods that the profile would now refuse: %d\n%v", len(breaches), errors.Join(breaches[:min(len(breaches), namedBreaches)]...)))
}

func setLimits(nc *infrav1.NestedCluster, t *engine.Tenant, reason, message string) {
	const of = infrav1.WithinLimitsCondition
	switch {
	case reason == infrav1.OverLimitReason:
		set(nc, of, false, reason, message)
	case t == nil || !t.Warm():
	case len(t.Slowed()) > 0:
		set(nc, of, false, infrav1.SlowedReason, "The tenant is held to its profile's "+strings.Join(t.Slowed(), " and "))
	case t.OverQuota() != nil:
		set(nc, of, false, infrav1.OverQuotaReason, fmt.Sprint("Objects wait, having ", t.OverQuota()))
	default:
		set(nc, of, true, infrav1.WithinLimitsReason, "")
	}
}

func (r *Registry) setIsolation(ctx context.Context, nc *infrav1.NestedCluster, s *session) {
	if r.Probe == nil {
		return
	}
	finding, probed := r.Probe.Finding()
	switch p, err := r.policy(ctx, nc); {
	case !probed, finding.Status == metav1.ConditionUnknown && meta.FindStatusCondition(nc.Status.Conditions, finding.Type) != nil:
	case finding.Status != metav1.ConditionFalse && err == nil && !p.Isolated():
		set(nc, finding.Type, false, infrav1.OpenProfileReason, fmt.Sprintf("The profile %q does not isolate the tenant's network", p.Profile))
	case finding.Status == metav1.ConditionTrue && s != nil && s.stray != "":
		set(nc, finding.Type, false, infrav1.PublicPodRangeReason, "A pod has the public address "+s.stray+
			", so its neighbours count as the outside. Add the pods' ranges to the profile's network.internalRanges")
	default:
		finding.ObservedGeneration = nc.Generation
		meta.SetStatusCondition(&nc.Status.Conditions, finding)
	}
}

// stray returns the least address of a pod that the survey does not know to be the super cluster's, or "".
func (r *Registry) stray(ctx context.Context, t *engine.Tenant) (least string) {
	pods := resources.PublicPods(t)
	if len(pods) == 0 || r.Survey == nil || !t.Policy.Isolated() {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	cluster, err := r.Survey.Cluster(ctx)
	if err != nil {
		return ""
	}
	outside := cluster.Outside(&t.Policy.TenantProfileSpec)
	for _, pod := range pods {
		for _, ip := range pod.Status.PodIPs {
			if address, _ := netip.ParseAddr(ip.IP); outside.Contains(address) && (least == "" || ip.IP < least) {
				least = ip.IP
			}
		}
	}
	return least
}
