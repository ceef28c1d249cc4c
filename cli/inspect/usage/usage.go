// Package usage adds up each tenant's pods, CPU, memory and the cost of its cells.
package usage

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/paging"
)

const (
	pageSize = 500
	// maxSelectedIDs is the most tenant ids that are put in a label selector. For more, the pods of all tenants are read.
	maxSelectedIDs = 50
)

// Resources is an amount of CPU and memory.
type Resources struct {
	MilliCPU int64 `json:"milliCPU"`
	Memory   int64 `json:"memoryBytes"`
}

func (r *Resources) add(more corev1.ResourceList) {
	r.MilliCPU += more.Cpu().MilliValue()
	r.Memory += more.Memory().Value()
}

// Tenant is what one tenant consumes. Finished pods do not count, nor do the pods that the provider runs for the tenant.
type Tenant struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Pods      int       `json:"pods"`
	Requested Resources `json:"requested"`
	// Used is nil if the super cluster's metrics API is missing or does not answer.
	Used  *Resources `json:"used,omitempty"`
	Cells int        `json:"cells"`
	// HourlyCost is the price of the tenant's running cells.
	HourlyCost Dollars `json:"dollarsPerHour"`
	// Spent is what the tenant's cells have cost so far, including those that have ended.
	Spent Dollars `json:"dollarsSpent"`
}

// Dollars is an amount of money that JSON shows as a decimal string, as the API's fields do.
type Dollars struct{ cellcost.Price }

// MarshalText implements encoding.TextMarshaler.
func (d Dollars) MarshalText() ([]byte, error) { return []byte(d.Dollars()), nil }

// Report is the result of Measure.
type Report struct {
	// Tenants is sorted by namespace and name.
	Tenants []*Tenant
	// MetricsErr is set if the super cluster has a metrics API that failed.
	MetricsErr error
}

// Measure adds up what the tenants consume in the super cluster. The report has them in the same order.
func Measure(ctx context.Context, super client.Reader, tenants []tenant.Tenant) (Report, error) {
	report, byID := Report{Tenants: []*Tenant{}}, totals{}
	for _, t := range tenants {
		entry := &Tenant{Namespace: t.Cluster.Namespace, Name: t.Name()}
		report.Tenants = append(report.Tenants, entry)
		// If several NestedClusters name one id, the usage is that of the one that precedes the others.
		id := t.NestedCluster.Spec.TenantID
		if other, taken := byID[id]; id != "" && (!taken || t.NestedCluster.Precedes(other.nestedCluster)) {
			// The total is either absent or validated by the API server.
			entry.Spent.Price, _ = cellcost.ParsePrice(t.NestedCluster.Status.CellCost.Total)
			byID[id] = total{Tenant: entry, nestedCluster: &t.NestedCluster}
		}
	}
	if len(byID) == 0 {
		return report, nil
	}
	selector, err := byID.podSelector()
	if err != nil {
		return report, err
	}
	if err := byID.addMetrics(ctx, super, selector); !meta.IsNoMatchError(err) {
		report.MetricsErr = err
	}
	return report, cmp.Or(byID.addPods(ctx, super, selector), byID.addCells(ctx, super))
}

// total is a tenant's usage while it is being added up.
type total struct {
	*Tenant
	nestedCluster *infrav1.NestedCluster
}

// totals is keyed by tenant id.
type totals map[string]total

// podSelector selects the copies of the tenants' own pods.
func (all totals) podSelector() (labels.Selector, error) {
	ofTenants := keys.Tenant
	if len(all) <= maxSelectedIDs {
		ofTenants += " in (" + strings.Join(slices.Collect(maps.Keys(all)), ",") + ")"
	}
	return labels.Parse(ofTenants + ",!" + keys.Component)
}

func (all totals) addPods(ctx context.Context, super client.Reader, selector labels.Selector) error {
	unfinished := fields.ParseSelectorOrDie("status.phase!=Succeeded,status.phase!=Failed")
	return paging.Each(ctx, super, &corev1.PodList{}, pageSize, func(pod *corev1.Pod) error {
		if t, ok := all[pod.Labels[keys.Tenant]]; ok {
			t.Pods++
			t.Requested.add(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
		}
		return nil
	}, &client.ListOptions{LabelSelector: selector, FieldSelector: unfinished})
}

func (all totals) addMetrics(ctx context.Context, super client.Reader, selector labels.Selector) error {
	var pods metricsv1.PodMetricsList
	if err := super.List(ctx, &pods, client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return err
	}
	for _, t := range all {
		t.Used = &Resources{}
	}
	for _, pod := range pods.Items {
		if t, ok := all[pod.Labels[keys.Tenant]]; ok {
			for _, container := range pod.Containers {
				t.Used.add(container.Usage)
			}
		}
	}
	return nil
}

// addCells adds the launched cells whose cost is not yet part of the NestedCluster's total.
func (all totals) addCells(ctx context.Context, super client.Reader) error {
	var cells infrav1.CellList
	if err := super.List(ctx, &cells); err != nil {
		return err
	}
	for _, cell := range cells.Items {
		t, ok := all[cell.Spec.TenantID]
		if !ok || cell.Status.Launch == nil || cell.Status.Instance == nil || slices.Contains(t.nestedCluster.Status.CellCost.Counted, cell.UID) {
			continue
		}
		t.Cells++
		t.HourlyCost.Price += cellcost.PriceOf(&cell)
		t.Spent.Price += cellcost.Accrued(&cell, time.Now())
	}
	return nil
}
