package controllers

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/adopted"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
)

// scrapePatience is for a scrape that comes before the cache is full.
const scrapePatience = 5 * time.Second

func byTenant(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"tenant"}, labels...), nil)
}

var (
	tenantCondition = byTenant("nested_tenant_condition", "A NestedCluster's condition: 1 if it is true.", "type", "reason")
	tenantPods      = byTenant("nested_tenant_pods", "The tenant's pods in the super cluster.")
	planeCondition  = byTenant("nested_control_plane_condition", "A NestedControlPlane's Available, Ready or BackedUp: 1 if it is true.", "type", "reason")
	expiry          = byTenant("nested_certificate_expiration_timestamp_seconds", "When the first certificate expires: of the CAs, of the components, or of an adopted control plane.", "of")
	lastBackup      = byTenant("nested_backup_last_success_timestamp_seconds", "When the newest backup was completed.")
	targetCondition = prometheus.NewDesc("nested_target_condition", "A Target's condition: 1 if it is true.", []string{"target", "type", "reason"}, nil)
	backupScheduled = byTenant("nested_backup_last_schedule_timestamp_seconds", "When the schedule last asked for a backup.")
)

// Metrics collects what the tenants' objects say when it is scraped, so a tenant that is gone leaves no series.
type Metrics struct {
	// Cache is the manager's.
	Cache client.Reader
	Scope daemon.Scope
}

// Describe implements prometheus.Collector.
func (Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{tenantCondition, tenantPods, planeCondition, expiry, lastBackup, backupScheduled, targetCondition} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m Metrics) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapePatience)
	defer cancel()
	var clusters clusterv1.ClusterList
	var shares infrav1.NestedClusterList
	var planes controlplanev1.NestedControlPlaneList
	var targets infrav1.TargetList
	for _, list := range []client.ObjectList{&clusters, &shares, &planes, &targets} {
		if err := m.Cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			out <- prometheus.NewInvalidMetric(tenantCondition, err)
			return
		}
	}
	for i := range targets.Items {
		for _, c := range targets.Items[i].Status.Conditions {
			scrape{out, targets.Items[i].Name}.condition(targetCondition, c)
		}
	}
	// A control plane's series bear its NestedCluster's name, as the syncer's and the cell node's do.
	tenants := map[client.ObjectKey]string{}
	foreign := map[client.ObjectKey]client.ObjectKey{}
	for _, c := range clusters.Items {
		switch ref, plane := c.Spec.InfrastructureRef, c.Spec.ControlPlaneRef; {
		case ref.Kind != "NestedCluster":
		case plane.Kind == controlplanev1.NestedControlPlaneKind:
			tenants[client.ObjectKey{Namespace: c.Namespace, Name: plane.Name}] = ref.Name
		default:
			foreign[client.ObjectKey{Namespace: c.Namespace, Name: ref.Name}] = client.ObjectKeyFromObject(&c)
		}
	}
	for i := range shares.Items {
		share := &shares.Items[i]
		if !m.Scope.Has(share) {
			continue
		}
		s := scrape{out, client.ObjectKeyFromObject(share).String()}
		s.share(share)
		if cluster, ok := foreign[client.ObjectKeyFromObject(share)]; ok {
			given, _ := adopted.Expiry(ctx, m.Cache, cluster) // Ready tells of a Secret that cannot be read.
			s.moment(expiry, given, "adopted")
		}
	}
	// Two series with the same labels would fail the whole scrape.
	seen := map[string]bool{}
	for i := range planes.Items {
		plane := &planes.Items[i]
		if tenant := plane.Namespace + "/" + cmp.Or(tenants[client.ObjectKeyFromObject(plane)], plane.Name); m.Scope.Has(plane) && !seen[tenant] {
			seen[tenant] = true
			scrape{out, tenant}.plane(&plane.Status)
		}
	}
}

// scrape is that of one tenant, or one target.
type scrape struct {
	out    chan<- prometheus.Metric
	tenant string
}

func (s scrape) share(share *infrav1.NestedCluster) {
	for _, c := range share.Status.Conditions {
		s.condition(tenantCondition, c)
	}
	if usage := share.Status.Usage; usage != nil {
		s.gauge(tenantPods, float64(usage.Pods))
	}
}

func (s scrape) plane(status *controlplanev1.NestedControlPlaneStatus) {
	for _, c := range status.Conditions {
		switch c.Type {
		case controlplanev1.AvailableCondition, controlplanev1.ReadyCondition, controlplanev1.BackedUpCondition:
			s.condition(planeCondition, c)
		}
	}
	s.moment(expiry, status.AuthorityExpiresAt, "authority")
	s.moment(expiry, status.CertificateExpiresAt, "component")
	s.moment(lastBackup, status.LastBackupAt)
	s.moment(backupScheduled, status.LastScheduledAt)
}

func (s scrape) condition(desc *prometheus.Desc, c metav1.Condition) {
	value := 0.0
	if c.Status == metav1.ConditionTrue {
		value = 1
	}
	s.gauge(desc, value, c.Type, c.Reason)
}

func (s scrape) moment(desc *prometheus.Desc, t metav1.Time, labels ...string) {
	if !t.IsZero() {
		s.gauge(desc, float64(t.Unix()), labels...)
	}
}

func (s scrape) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{s.tenant}, labels...)...)
}
