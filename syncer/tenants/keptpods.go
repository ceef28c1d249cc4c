package tenants

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/dns"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// keptPodsRecheck is how soon a change in the super cluster's addresses wakes a tenant.
const keptPodsRecheck = time.Minute

func keepsPods(nc *infrav1.NestedCluster) bool {
	return nc.Status.ControlPlane.Suspended == infrav1.SuspendedKeepingPods
}

// recordSleep stores what a tenant knows as its control plane falls asleep, before its connection ends. The copies would
// not do, as one may have changed a moment ago.
func (r *Registry) recordSleep(ctx context.Context, nc *infrav1.NestedCluster, s *connection) error {
	since := nc.Status.ControlPlane.AsleepSince
	if !keepsPods(nc) || (nc.Status.Sleep != nil && nc.Status.Sleep.Since.Equal(&since)) {
		return nil
	}
	record := &infrav1.SleepRecord{Since: since, WakeReason: "the syncer had not caught up with it when it fell asleep"}
	if s != nil && s.tenant != nil && s.tenant.HasSynced() {
		rules, err := r.rulesDigest(ctx, s.tenant.Policy)
		if err != nil {
			return err
		}
		originals := resources.Pods.In(s.tenant.Sessions().Home().Tenant).List(metav1.NamespaceAll)
		record = &infrav1.SleepRecord{Since: since, Rules: rules, Pods: podsDigest(originals, func(pod *corev1.Pod) string { return string(pod.UID) })}
	}
	patch := lockedPatch(nc.DeepCopy())
	nc.Status.Sleep = record
	return r.Status().Patch(ctx, nc, patch)
}

// watchKeptPods has the manager wake a tenant whose pods need their control plane. It writes nothing but the NestedCluster's status.
func (r *Registry) watchKeptPods(ctx context.Context, request ctrl.Request, nc *infrav1.NestedCluster, tenant translate.Settings, message string) (ctrl.Result, error) {
	r.Engine.ObserveOnce(tenant.ID, func() { r.wake(request) })
	pods, podsSynced := resources.Pods.InHome(r.Engine)
	deployments, deploymentsSynced := dns.Deployments.InHome(r.Engine)
	if !podsSynced || !deploymentsSynced {
		return ctrl.Result{RequeueAfter: time.Second}, nil
	}
	rules, err := r.rulesDigest(ctx, tenant.Policy)
	if err != nil {
		return ctrl.Result{}, err
	}
	copies := slices.DeleteFunc(pods.OfTenant(tenant.ID), func(pod *corev1.Pod) bool {
		_, _, isCopy := tenant.Original(pod)
		return !isCopy
	})
	coreDNS, hasDNS := deployments.Get(tenant.Namespace(metav1.NamespaceSystem), mapping.Own("dns"))
	record := *nc.Status.Sleep
	switch {
	case record.WakeReason != "":
	case record.Pods != podsDigest(copies, func(pod *corev1.Pod) string { return pod.Annotations[keys.UID] }):
		record.WakeReason = "one of its pods has changed"
	case record.Rules != rules:
		record.WakeReason = "its profile or the super cluster's addresses have changed"
	// A CoreDNS that starts anew has nothing to answer from.
	case !hasDNS || coreDNS.Status.AvailableReplicas == 0:
		record.WakeReason = "its DNS has stopped"
	}
	if record.WakeReason != nc.Status.Sleep.WakeReason {
		patch := lockedPatch(nc.DeepCopy())
		nc.Status.Sleep = &record
		if err := r.Status().Patch(ctx, nc, patch); err != nil {
			return ctrl.Result{}, err
		}
	}
	return ctrl.Result{RequeueAfter: keptPodsRecheck}, r.report(ctx, nc, nil, infrav1.AsleepReason, message, nc.Status.Usage)
}

// podsDigest covers what a tenant's controllers and Services follow. It is the same for copies as for originals that are
// in step with them.
func podsDigest(pods []*corev1.Pod, originalUID func(*corev1.Pod) string) string {
	var lines []string
	for _, pod := range pods {
		if pod.Status.StartTime != nil && !podspec.Finished(pod) {
			lines = append(lines, fmt.Sprintln(originalUID(pod), pod.Status.PodIP, podspec.Ready(pod), pod.DeletionTimestamp != nil))
		}
	}
	slices.Sort(lines)
	return translate.Hash(lines)
}

// rulesDigest covers what confines a tenant's running pods, which only a session can bring up to date.
func (r *Registry) rulesDigest(ctx context.Context, p policy.Policy) (string, error) {
	p.Quota = nil
	if r.Addresses == nil || !p.Isolated() {
		return translate.Hash(p), nil
	}
	cluster, err := r.Addresses.Cluster(ctx)
	if err != nil {
		return "", err
	}
	return translate.Hash(p) + translate.Hash(netpol.CIDRs(cluster.Dialable(&p.TenantProfileSpec))), nil
}
