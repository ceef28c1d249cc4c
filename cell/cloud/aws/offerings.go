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

// survey is what EC2 had for sale at one time. It never changes.
type survey struct {
	offerings []cloud.Offering
	prices    prices
}

// Offerings implements cloud.Cloud. Only the first call waits for AWS. Later ones start a refresh when one is due.
func (p *place) Offerings(ctx context.Context) ([]cloud.Offering, error) {
	latest, err := p.catalog.Get(ctx, p.clock, p.survey)
	return latest.offerings, err
}

func (p *place) survey(ctx context.Context, old survey) (survey, time.Duration, error) {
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
	sold, err := p.sold(ctx, zones)
	if err != nil {
		return old, 0, err
	}
	prices, interval := p.refreshPrices(ctx, old.prices, zones)
	result := survey{prices: prices}
	for _, machine := range machines {
		for _, s := range subnets {
			if !sold[zonalType{machine.Type, s.zone}] {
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
