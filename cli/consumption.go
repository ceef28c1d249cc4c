package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const (
	pageSize = 500
	// namedTenants is how many ids a selector names. With more, all tenants' pods are read.
	namedTenants = 50
	unknown      = "<unknown>"
)

// amounts are millicores and bytes.
type amounts struct {
	MilliCPU int64 `json:"milliCPU"`
	Memory   int64 `json:"memoryBytes"`
}

func (a *amounts) add(more corev1.ResourceList) {
	a.MilliCPU, a.Memory = a.MilliCPU+more.Cpu().MilliValue(), a.Memory+more.Memory().Value()
}

func (a *amounts) cells() []string {
	if a == nil {
		return []string{unknown, unknown}
	}
	return []string{fmt.Sprint(a.MilliCPU, "m"), fmt.Sprint(a.Memory>>20, "Mi")}
}

// consumption is what a tenant's own unfinished pods take.
type consumption struct {
	Namespace string  `json:"namespace"`
	Name      string  `json:"name"`
	Pods      int     `json:"pods"`
	Requested amounts `json:"requested"`
	// Used is nil where the super cluster has no metrics API.
	Used       *amounts        `json:"used,omitempty"`
	Cells      int             `json:"cells"`
	HourlyCost infrav1.Dollars `json:"dollarsPerHour"`
	// Cost is that of its cells so far, those that have ended included.
	Cost         infrav1.Dollars `json:"dollarsSpent"`
	price, spent cellcost.Price
	// counted are the Cells that the tenant's total has.
	counted []types.UID
}

// tally has a consumption for each tenant id.
type tally map[string]*consumption

func (a *app) consumptions(ctx context.Context, super client.Reader, tenants []tenant) ([]*consumption, error) {
	all, byID := []*consumption{}, tally{}
	slices.SortFunc(tenants, func(x, y tenant) int { return strings.Compare(x.key().String(), y.key().String()) })
	nothing := cellcost.Price(0).Dollars()
	shares := map[string]*infrav1.NestedCluster{}
	for i, t := range tenants {
		all = append(all, &consumption{Namespace: t.cluster.Namespace, Name: t.cluster.Name, HourlyCost: nothing, Cost: nothing})
		if id := t.share.Spec.TenantID; id != "" && (shares[id] == nil || t.share.Precedes(shares[id])) {
			shares[id], byID[id] = &tenants[i].share, all[i]
			ended := t.share.Status.CellCost
			all[i].spent, _ = cellcost.ParsePrice(ended.Total) // It is absent, or the API server has checked it.
			all[i].Cost, all[i].counted = all[i].spent.Dollars(), ended.Counted
		}
	}
	if len(byID) == 0 {
		return all, nil
	}
	theirs := keys.Tenant
	if len(byID) <= namedTenants {
		theirs += " in (" + strings.Join(slices.Collect(maps.Keys(byID)), ",") + ")"
	}
	selector, err := labels.Parse(theirs + ",!" + keys.Component)
	if err != nil {
		return nil, err
	}
	if err := byID.addUse(ctx, super, selector); err != nil && !meta.IsNoMatchError(err) {
		a.notef("Warning: what the pods use is not known: %v", err)
	}
	return all, cmp.Or(byID.addPods(ctx, super, selector), byID.addCells(ctx, super))
}

func (t tally) addPods(ctx context.Context, super client.Reader, selector labels.Selector) error {
	options := &client.ListOptions{LabelSelector: selector, FieldSelector: fields.ParseSelectorOrDie("status.phase!=Succeeded,status.phase!=Failed"), Limit: pageSize}
	for {
		var pods corev1.PodList
		if err := super.List(ctx, &pods, options); err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if c := t[pod.Labels[keys.Tenant]]; c != nil {
				c.Pods++
				c.Requested.add(resourcehelper.PodRequests(&pod, resourcehelper.PodResourcesOptions{}))
			}
		}
		if options.Continue = pods.Continue; pods.Continue == "" {
			return nil
		}
	}
}

func (t tally) addUse(ctx context.Context, super client.Reader, selector labels.Selector) error {
	var pods metricsv1.PodMetricsList
	if err := super.List(ctx, &pods, client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return err
	}
	for _, c := range t {
		c.Used = &amounts{}
	}
	for _, pod := range pods.Items {
		if c := t[pod.Labels[keys.Tenant]]; c != nil {
			for _, container := range pod.Containers {
				c.Used.add(container.Usage)
			}
		}
	}
	return nil
}

func (t tally) addCells(ctx context.Context, super client.Reader) error {
	var cells infrav1.CellList
	if err := super.List(ctx, &cells); err != nil {
		return err
	}
	for _, cell := range cells.Items {
		if c := t[cell.Spec.TenantID]; c != nil && cell.Status.Launch != nil && cell.Status.Instance != nil && !slices.Contains(c.counted, cell.UID) {
			c.Cells, c.price, c.spent = c.Cells+1, c.price+cellcost.PriceOf(&cell), c.spent+cellcost.Accrued(&cell, time.Now())
			c.HourlyCost, c.Cost = c.price.Dollars(), c.spent.Dollars()
		}
	}
	return nil
}
