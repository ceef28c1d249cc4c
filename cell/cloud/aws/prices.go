package aws

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/pricing/types"
	"github.com/go-logr/logr"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/memo"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
)

const (
	onDemandInterval = 24 * time.Hour
	// priceTimeout bounds the first launch's wait where the Pricing API cannot be reached.
	priceTimeout = 30 * time.Second
)

type prices struct {
	onDemand    map[string]cellcost.Price
	onDemandDue time.Time
	spot        map[zonalType]cellcost.Price
}

// of returns a price, and whether it is an estimate. The on-demand price stands in for a missing spot price, as it is
// never lower.
func (p prices) of(machine machineType, zone string, spot bool) (cellcost.Price, bool) {
	if price, ok := p.spot[zonalType{machine.Type, zone}]; ok && spot {
		return price, false
	}
	if price, ok := p.onDemand[machine.Type]; ok {
		return price, spot
	}
	return machine.estimate, true
}

// refreshPrices returns the new prices and the time until the next refresh. It keeps the prices that it cannot fetch.
func (p *provider) refreshPrices(ctx context.Context, known prices, zones []string) (prices, time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, priceTimeout)
	defer cancel()
	var onDemandErr, spotErr error
	var calls sync.WaitGroup
	if now := p.clock.Now(); !now.Before(known.onDemandDue) {
		calls.Go(func() {
			var onDemand map[string]cellcost.Price
			if onDemand, onDemandErr = p.onDemandPrices(ctx); onDemandErr == nil {
				known.onDemand, known.onDemandDue = onDemand, now.Add(onDemandInterval)
			}
		})
	}
	calls.Go(func() {
		var spot map[zonalType]cellcost.Price
		if spot, spotErr = p.spotPrices(ctx, zones); spotErr == nil {
			known.spot = spot
		}
	})
	calls.Wait()

	interval := refreshInterval
	for _, err := range []error{onDemandErr, spotErr} {
		if err == nil {
			continue
		}
		logr.FromContextOrDiscard(ctx).Info("Using old or estimated prices", "reason", err.Error())
		// A denial or an unreachable API is not temporary, so it is not retried early.
		if throttled(err) || !clientFault(err) && !unsent(err) {
			interval = memo.RetryInterval
		}
	}
	return known, interval
}

// product is the part of a price list entry that matters here.
type product struct {
	Product struct {
		Attributes struct{ InstanceType string }
	}
	Terms struct {
		OnDemand map[string]struct {
			PriceDimensions map[string]struct {
				PricePerUnit struct{ USD infrav1.Dollars }
			}
		}
	}
}

func (p *provider) onDemandPrices(ctx context.Context) (map[string]cellcost.Price, error) {
	request := &pricing.GetProductsInput{ServiceCode: new("AmazonEC2"), MaxResults: aws.Int32(100)}
	for _, term := range [][2]string{
		{"regionCode", p.spec.Region}, {"operatingSystem", "Linux"}, {"preInstalledSw", "NA"},
		{"tenancy", "Shared"}, {"capacitystatus", "Used"}, {"marketoption", "OnDemand"},
	} {
		request.Filters = append(request.Filters, types.Filter{Type: types.FilterTypeTermMatch, Field: &term[0], Value: &term[1]})
	}
	found := map[string]cellcost.Price{}
	for pages := pricing.NewGetProductsPaginator(p.pricing, request); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, p.explain(ctx, err)
		}
		for _, text := range page.PriceList {
			var entry product
			if json.Unmarshal([]byte(text), &entry) != nil {
				continue
			}
			for _, term := range entry.Terms.OnDemand {
				for _, dimension := range term.PriceDimensions {
					if price, err := cellcost.ParsePrice(dimension.PricePerUnit.USD); err == nil && price > 0 {
						found[entry.Product.Attributes.InstanceType] = price
					}
				}
			}
		}
	}
	return found, nil
}

func (p *provider) spotPrices(ctx context.Context, zones []string) (map[zonalType]cellcost.Price, error) {
	found, since := map[zonalType]cellcost.Price{}, map[zonalType]time.Time{}
	pages := ec2.NewDescribeSpotPriceHistoryPaginator(p.ec2, &ec2.DescribeSpotPriceHistoryInput{
		// A history that starts now has the prices in force.
		StartTime: new(p.clock.Now()), ProductDescriptions: []string{"Linux/UNIX"},
		Filters: []ec2types.Filter{filter("availability-zone", zones...)}, MaxResults: aws.Int32(1000),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, p.explain(ctx, err)
		}
		for _, entry := range page.SpotPriceHistory {
			key, at := zonalType{string(entry.InstanceType), aws.ToString(entry.AvailabilityZone)}, aws.ToTime(entry.Timestamp)
			price, err := cellcost.ParsePrice(infrav1.Dollars(aws.ToString(entry.SpotPrice)))
			if err == nil && price > 0 && !at.Before(since[key]) {
				found[key], since[key] = price, at
			}
		}
	}
	return found, nil
}
