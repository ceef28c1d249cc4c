package aws

import (
	"context"
	"slices"
	"time"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
)

// refreshInterval suits spot prices, which drift over hours.
const refreshInterval = time.Hour

// catalog is a snapshot of EC2's offerings and prices. It is never modified.
type catalog struct {
	offerings []cloud.Offering
	prices    prices
}

// Offerings implements cloud.Cloud. Only the first call waits for AWS. Later ones start a refresh when one is due.
func (p *provider) Offerings(ctx context.Context) ([]cloud.Offering, error) {
	latest, err := p.catalog.Get(ctx, p.clock, p.fetchCatalog)
	return latest.offerings, err
}

func (p *provider) fetchCatalog(ctx context.Context, old catalog) (catalog, time.Duration, error) {
	subnets, err := p.classSubnets(ctx)
	if err != nil {
		return old, 0, err
	}
	machines, err := p.machineTypes(ctx)
	if err != nil {
		return old, 0, err
	}
	var zones []string
	for _, s := range subnets {
		if !slices.Contains(zones, s.zone) {
			zones = append(zones, s.zone)
		}
	}
	offered, err := p.typesByZone(ctx, zones)
	if err != nil {
		return old, 0, err
	}
	prices, interval := p.refreshPrices(ctx, old.prices, zones)
	result := catalog{prices: prices}
	for _, machine := range machines {
		for _, s := range subnets {
			if !offered[zonalType{machine.Type, s.zone}] {
				continue
			}
			for _, market := range machine.markets {
				offering := machine.Offering
				offering.Zone, offering.Subnet, offering.Market = s.zone, s.id, market
				offering.Price, offering.PriceEstimated = prices.of(machine, s.zone, market == infrav1.Spot)
				result.offerings = append(result.offerings, offering)
			}
		}
	}
	return result, interval, nil
}
