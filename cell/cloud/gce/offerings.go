package gce

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/memo"
)

// refreshInterval is how often Google may change a spot price.
const refreshInterval = 24 * time.Hour

// catalog is a snapshot of GCE's offerings and prices. It is never modified.
type catalog struct {
	offerings []cloud.Offering
	// series holds the machine series of each zone.
	series map[string]sets.Set[string]
	prices prices
}

// Offerings implements cloud.Cloud.
func (p *provider) Offerings(ctx context.Context) ([]cloud.Offering, error) {
	c, err := p.catalog.Get(ctx, clock.RealClock{}, p.fetchCatalog)
	return c.offerings, err
}

// CustomOfferings implements cloud.CustomSizer, with the smallest custom shape of each series.
func (p *provider) CustomOfferings(ctx context.Context, need cloud.Requirements) (offerings []cloud.Offering, _ error) {
	c, err := p.catalog.Get(ctx, clock.RealClock{}, p.fetchCatalog)
	for _, series := range customSeries {
		shape, ok := series.fit(need)
		for _, zone := range p.spec.Zones {
			if ok && c.series[zone].Has(series.name) {
				offerings = append(offerings, p.offer(c.prices, machine{
					name: shape.String(), series: series.name, zone: zone, custom: true, architecture: "amd64", cpus: shape.cpus, memoryMiB: shape.memory,
				})...)
			}
		}
	}
	return offerings, err
}

func (p *provider) fetchCatalog(ctx context.Context, old catalog) (catalog, time.Duration, error) {
	// These lookups report a wrong name on the class, before a pod fails on it.
	if _, err := p.subnet(ctx, p.spec.Subnetwork); err != nil {
		return old, 0, err
	}
	for _, image := range p.class.Spec.Images {
		if _, err := p.imageGiB(ctx, image.ID); err != nil {
			return old, 0, err
		}
	}
	c, ttl := catalog{series: map[string]sets.Set[string]{}}, refreshInterval
	var all []machine
	for _, zone := range p.spec.Zones {
		machines, err := p.machines(ctx, zone)
		if err != nil {
			return old, 0, err
		}
		all, c.series[zone] = append(all, machines...), sets.New[string]()
	}
	var err error
	if c.prices, err = p.prices(ctx); err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Cannot read Google's prices")
		c.prices, ttl = old.prices, memo.RetryInterval
	}
	for _, m := range all {
		c.series[m.zone].Insert(m.series)
		c.offerings = append(c.offerings, p.offer(c.prices, m)...)
	}
	return c, ttl, nil
}

// offer returns the machine in both markets, if the class allows it.
func (p *provider) offer(prices prices, m machine) (offerings []cloud.Offering) {
	if types := p.class.Spec.Types; len(types) > 0 && !types.Match(m.name) {
		return nil
	}
	for _, market := range []infrav1.Market{infrav1.OnDemand, infrav1.Spot} {
		o := cloud.Offering{
			Type: m.name, Architecture: m.architecture, Zone: m.zone, Subnet: p.spec.Subnetwork, Market: market,
			CPUs: m.cpus, Memory: m.memoryMiB * mib, GPUs: m.gpus,
		}
		o.Price, o.PriceEstimated = prices.of(m, market == infrav1.Spot)
		offerings = append(offerings, o)
	}
	return offerings
}
