// Package statemetrics exports the conditions and timestamps of tenants and Targets as Prometheus metrics.
package statemetrics

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/adopted"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
)

// scrapeTimeout bounds a scrape that comes before the cache has synced.
const scrapeTimeout = 5 * time.Second

func byTenant(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"tenant"}, labels...), nil)
}

var (
	tenantCondition       = byTenant("nested_tenant_condition", "A NestedCluster's condition: 1 if it is true.", "type", "reason")
	tenantPods            = byTenant("nested_tenant_pods", "The tenant's pods in the super cluster.")
	controlPlaneCondition = byTenant("nested_control_plane_condition", "A NestedControlPlane's Available, Ready or BackedUp: 1 if it is true.", "type", "reason")
	expiry                = byTenant("nested_certificate_expiration_timestamp_seconds", "When the first certificate expires: of the CAs, of the components, or of an adopted control plane.", "of")
	lastBackup            = byTenant("nested_backup_last_success_timestamp_seconds", "When the newest backup was completed.")
	targetCondition       = prometheus.NewDesc("nested_target_condition", "A Target's condition: 1 if it is true.", []string{"target", "type", "reason"}, nil)
	backupScheduled       = byTenant("nested_backup_last_schedule_timestamp_seconds", "When the schedule last asked for a backup.")
)

// Collector reads the cached objects on each scrape, so a tenant that is gone leaves no series.
type Collector struct {
	// Cache is the manager's cache.
	Cache client.Reader
	Scope daemon.Scope
}

// Describe implements prometheus.Collector.
func (Collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{tenantCondition, tenantPods, controlPlaneCondition, expiry, lastBackup, backupScheduled, targetCondition} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (c Collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	var clusters clusterv1.ClusterList
	var nestedClusters infrav1.NestedClusterList
	var controlPlanes controlplanev1.NestedControlPlaneList
	var targets infrav1.TargetList
	for _, list := range []client.ObjectList{&clusters, &nestedClusters, &controlPlanes, &targets} {
		if err := c.Cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			out <- prometheus.NewInvalidMetric(tenantCondition, err)
			return
		}
	}
	for i := range targets.Items {
		for _, condition := range targets.Items[i].Status.Conditions {
			emitter{out, targets.Items[i].Name}.condition(targetCondition, condition)
		}
	}
	// A control plane's series bear its NestedCluster's name, as the syncer's and the cell node's do.
	tenants := map[client.ObjectKey]string{}
	adoptedClusters := map[client.ObjectKey]client.ObjectKey{}
	for _, cluster := range clusters.Items {
		switch ref, plane := cluster.Spec.InfrastructureRef, cluster.Spec.ControlPlaneRef; {
		case ref.Kind != "NestedCluster":
		case plane.Kind == controlplanev1.NestedControlPlaneKind:
			tenants[client.ObjectKey{Namespace: cluster.Namespace, Name: plane.Name}] = ref.Name
		default:
			adoptedClusters[client.ObjectKey{Namespace: cluster.Namespace, Name: ref.Name}] = client.ObjectKeyFromObject(&cluster)
		}
	}
	for i := range nestedClusters.Items {
		nested := &nestedClusters.Items[i]
		if !c.Scope.Has(nested) {
			continue
		}
		e := emitter{out, client.ObjectKeyFromObject(nested).String()}
		e.nested(nested)
		if cluster, ok := adoptedClusters[client.ObjectKeyFromObject(nested)]; ok {
			given, _ := adopted.Expiry(ctx, c.Cache, cluster) // Ready tells of a Secret that cannot be read.
			e.timestamp(expiry, given, "adopted")
		}
	}
	// Two series with the same labels would fail the whole scrape.
	seen := map[string]bool{}
	for i := range controlPlanes.Items {
		plane := &controlPlanes.Items[i]
		if tenant := plane.Namespace + "/" + cmp.Or(tenants[client.ObjectKeyFromObject(plane)], plane.Name); c.Scope.Has(plane) && !seen[tenant] {
			seen[tenant] = true
			emitter{out, tenant}.controlPlane(&plane.Status)
		}
	}
}

// emitter sends the samples of one tenant or one target, which is the subject.
type emitter struct {
	out     chan<- prometheus.Metric
	subject string
}

func (e emitter) nested(nested *infrav1.NestedCluster) {
	for _, c := range nested.Status.Conditions {
		e.condition(tenantCondition, c)
	}
	if usage := nested.Status.Usage; usage != nil {
		e.gauge(tenantPods, float64(usage.Pods))
	}
}

func (e emitter) controlPlane(status *controlplanev1.NestedControlPlaneStatus) {
	for _, c := range status.Conditions {
		switch c.Type {
		case controlplanev1.AvailableCondition, controlplanev1.ReadyCondition, controlplanev1.BackedUpCondition:
			e.condition(controlPlaneCondition, c)
		}
	}
	e.timestamp(expiry, status.AuthorityExpiresAt, "authority")
	e.timestamp(expiry, status.CertificateExpiresAt, "component")
	e.timestamp(lastBackup, status.LastBackupAt)
	e.timestamp(backupScheduled, status.LastScheduledAt)
}

func (e emitter) condition(desc *prometheus.Desc, c metav1.Condition) {
	value := 0.0
	if c.Status == metav1.ConditionTrue {
		value = 1
	}
	e.gauge(desc, value, c.Type, c.Reason)
}

func (e emitter) timestamp(desc *prometheus.Desc, t metav1.Time, labels ...string) {
	if !t.IsZero() {
		e.gauge(desc, float64(t.Unix()), labels...)
	}
}

func (e emitter) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	e.out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{e.subject}, labels...)...)
}

// Start implements manager.Runnable. Only the leader registers the collector, so that each tenant has one set of series.
func (c Collector) Start(ctx context.Context) error {
	if err := metrics.Registry.Register(c); err != nil {
		return err
	}
	<-ctx.Done()
	metrics.Registry.Unregister(c)
	return nil
}
