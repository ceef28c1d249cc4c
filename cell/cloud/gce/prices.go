package gce

import (
	"cmp"
	"context"
	"math"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/api/cloudbilling/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
)

// computeService is Compute Engine's name in the Cloud Billing catalog.
const computeService = "services/6F81-5844-456A"

// The catalog says what a SKU is for only in its description.
var (
	machineSKU = regexp.MustCompile(`^(?:Spot Preemptible )?(?:([A-Z]\d[A-Z]?) )?(?:AMD |Arm )?(?:Predefined |(Custom) )?Instance (Core|Ram) running in `)
	gpuSKU     = regexp.MustCompile(`^Nvidia (.+) GPU (?:attached to Spot Preemptible VMs )?running in `)
)

// estimates are above most real prices, so that a machine with no price does not look cheap.
var estimates = map[string]float64{"Core": 0.04, "Ram": 0.0055, "GPU": 3}

// customPremium is what a custom shape costs above its series, where it has no SKU.
const customPremium = 1.05

// part is what a SKU prices: a vCPU or a GiB of a series, or a GPU of a model.
type part struct {
	kind, of     string
	custom, spot bool
}

// prices are dollars an hour, in the class's region.
type prices map[part]float64

func (p *provider) prices(ctx context.Context) (prices, error) {
	all := prices{}
	call := p.billing.Services.Skus.List(computeService).CurrencyCode("USD").
		Fields("nextPageToken,skus(description,category/usageType,serviceRegions,pricingInfo/pricingExpression/tieredRates)")
	err := call.Pages(ctx, func(page *cloudbilling.ListSkusResponse) error {
		for _, sku := range page.Skus {
			if part, ok := partOf(sku); ok && slices.Contains(sku.ServiceRegions, p.spec.Region) {
				all[part] = max(all[part], rate(sku))
			}
		}
		return nil
	})
	return all, p.explain(ctx, "skus.list", err)
}

func partOf(sku *cloudbilling.Sku) (part, bool) {
	if sku.Category == nil || sku.Category.UsageType != "OnDemand" && sku.Category.UsageType != "Preemptible" {
		return part{}, false
	}
	spot := sku.Category.UsageType == "Preemptible"
	if found := machineSKU.FindStringSubmatch(sku.Description); found != nil {
		// The first series' custom shapes are not named for it.
		return part{found[3], strings.ToLower(cmp.Or(found[1], "N1")), found[2] != "", spot}, true
	}
	if found := gpuSKU.FindStringSubmatch(sku.Description); found != nil {
		return part{kind: "GPU", of: model(strings.ReplaceAll(strings.ToLower(found[1]), " ", "-")), spot: spot}, true
	}
	return part{}, false
}

func model(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(name, "nvidia-"), "tesla-")
}

// rate is that of the last tier, as the first may be a free allowance.
func rate(sku *cloudbilling.Sku) (dollars float64) {
	if len(sku.PricingInfo) == 0 || sku.PricingInfo[0].PricingExpression == nil {
		return 0
	}
	for _, tier := range sku.PricingInfo[0].PricingExpression.TieredRates {
		if tier.UnitPrice != nil {
			dollars = float64(tier.UnitPrice.Units) + float64(tier.UnitPrice.Nanos)/1e9
		}
	}
	return dollars
}

func (p prices) of(m machine, spot bool) (_ cellcost.Price, estimated bool) {
	var dollars float64
	add := func(wanted part, amount float64) {
		each, premium := p[wanted], 1.0
		if each == 0 && wanted.custom {
			wanted.custom, premium = false, customPremium
			each = p[wanted]
		}
		if each == 0 && amount > 0 {
			wanted.spot = false
			each, estimated = cmp.Or(p[wanted], estimates[wanted.kind]), true
		}
		dollars += each * premium * amount
	}
	add(part{"Core", m.series, m.custom, spot}, cmp.Or(sharedCores[m.name], float64(m.cpus)))
	add(part{"Ram", m.series, m.custom, spot}, float64(m.memoryMiB)/1024)
	add(part{kind: "GPU", of: model(m.gpu), spot: spot}, float64(m.gpus))
	return cellcost.Price(math.Round(dollars * float64(cellcost.Dollar))), estimated
}
