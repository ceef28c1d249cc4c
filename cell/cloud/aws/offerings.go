package aws

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
)

const (
	// refreshInterval suits spot prices, which drift over hours.
	refreshInterval = time.Hour
	// retryInterval follows a refresh that failed in part.
	retryInterval = 5 * time.Minute
)

// catalog holds the latest survey.
type catalog struct {
	first memo[struct{}, *survey]

	mu         sync.Mutex
	latest     *survey
	refreshing bool
}

// survey is what EC2 had for sale at one time. It never changes.
type survey struct {
	offerings []cloud.Offering
	prices    prices
	due       time.Time
}

// Offerings implements cloud.Cloud. Only the first call waits for AWS. Later ones start a refresh when one is due.
func (p *place) Offerings(ctx context.Context) ([]cloud.Offering, error) {
	c := &p.catalog
	first, err := c.first.get(ctx, struct{}{}, func(ctx context.Context, _ struct{}) (*survey, error) {
		return p.survey(ctx, prices{})
	})
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest = cmp.Or(c.latest, first)
	if !c.refreshing && !p.clock.Now().Before(c.latest.due) {
		c.refreshing = true
		go p.refresh(context.WithoutCancel(ctx), *c.latest)
	}
	return c.latest.offerings, nil
}

func (p *place) refresh(ctx context.Context, old survey) {
	next, err := p.survey(ctx, old.prices)
	if err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Keeping the old list of instance types")
		old.due = p.clock.Now().Add(retryInterval)
		next = &old
	}
	p.catalog.mu.Lock()
	defer p.catalog.mu.Unlock()
	p.catalog.latest, p.catalog.refreshing = next, false
}

func (p *place) survey(ctx context.Context, old prices) (*survey, error) {
	subnets, err := p.classSubnets(ctx)
	if err != nil {
		return nil, err
	}
	machines, err := p.machineTypes(ctx)
	if err != nil {
		return nil, err
	}
	var zones []string
	for _, s := range subnets {
		if !slices.Contains(zones, s.zone) {
			zones = append(zones, s.zone)
		}
	}
	sold, err := p.sold(ctx, zones)
	if err != nil {
		return nil, err
	}
	prices, interval := p.refreshPrices(ctx, old, zones)
	result := &survey{prices: prices, due: p.clock.Now().Add(interval)}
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
	return result, nil
}
