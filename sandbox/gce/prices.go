package gce

import (
	"encoding/json"
	"fmt"
	"strings"
)

// rates are some of Google's SKUs, at about their dollars an hour.
var rates = []struct {
	series, description string
	dollars             float64
}{
	{"e2", "E2 Instance Core", 0.021811}, {"e2", "E2 Instance Ram", 0.002923},
	{"e2", "E2 Custom Instance Core", 0.02289}, {"e2", "E2 Custom Instance Ram", 0.003067},
	{"n1", "N1 Predefined Instance Core", 0.031611}, {"n1", "N1 Predefined Instance Ram", 0.004237},
	{"n1", "Custom Instance Core", 0.033174}, {"n1", "Custom Instance Ram", 0.004446}, {"n1", "Custom Extended Instance Ram", 0.00955},
	{"n2", "N2 Instance Core", 0.031611}, {"n2", "N2 Instance Ram", 0.004237}, {"n2", "N2 Sole Tenancy Instance Core", 0.04},
	{"t2a", "T2A Arm Instance Core", 0.0249}, {"t2a", "T2A Arm Instance Ram", 0.0034},
	{"g2", "G2 Instance Core", 0.024988}, {"g2", "G2 Instance Ram", 0.002927},
	{"g2", "Nvidia L4 GPU", 0.56004}, {"n1", "Nvidia Tesla T4 GPU", 0.35},
}

const spotShare = 0.4

type skus struct {
	SKUs []json.RawMessage `json:"skus"`
	Next string            `json:"nextPageToken,omitempty"`
}

func (c *Cloud) listSKUs(r call) (skus, *failure) {
	var all []json.RawMessage
	for _, rate := range rates {
		spot := "Spot Preemptible " + rate.description
		if strings.HasSuffix(rate.description, "GPU") {
			spot = rate.description + " attached to Spot Preemptible VMs"
		}
		if c.faults.Priced(rate.series) {
			all = append(all,
				sku(rate.description+" running in Americas", "OnDemand", Region, rate.dollars),
				sku(spot+" running in Americas", "Preemptible", Region, rate.dollars*spotShare),
				sku(rate.description+" running in Zurich", "OnDemand", "europe-west6", rate.dollars*1.4))
		}
	}
	found := page(c, r, all, nil)
	return skus{found.Items, found.Next}, nil
}

func sku(description, usage, region string, dollars float64) json.RawMessage {
	return fmt.Appendf(nil, `{"description": %q, "category": {"usageType": %q}, "serviceRegions": [%q],
		"pricingInfo": [{"pricingExpression": {"tieredRates": [{"unitPrice": {"currencyCode": "USD", "units": "0", "nanos": %.0f}}]}}]}`,
		description, usage, region, dollars*1e9)
}
