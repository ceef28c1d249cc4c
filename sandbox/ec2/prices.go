package ec2

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
)

type spotPriceXML struct {
	Type    string    `xml:"instanceType"`
	Product string    `xml:"productDescription"`
	Price   string    `xml:"spotPrice"`
	Time    time.Time `xml:"timestamp"`
	Zone    string    `xml:"availabilityZone"`
}

// describeSpotPriceHistory lists Windows and an older price too, for a careless caller to trip over.
func (c *Cloud) describeSpotPriceHistory(q query) (reply, *failure) {
	filters, failed := q.filters("availability-zone")
	if failed != nil {
		return reply{}, failed
	}
	products, now := q.strings("ProductDescription"), c.options.Clock.Now().UTC().Truncate(time.Second)
	var all []spotPriceXML
	for _, zone := range c.zones() {
		for _, t := range c.options.Types {
			if t.Spot > 0 && t.soldIn(zone) && c.faults.Priced(t.Name) {
				all = append(all,
					spotPriceXML{t.Name, "Windows", dollars(3 * t.Spot), now, zone},
					spotPriceXML{t.Name, "Linux/UNIX", dollars(t.Spot), now.Add(-time.Minute), zone},
					spotPriceXML{t.Name, "Linux/UNIX", dollars(2 * t.Spot), now.Add(-time.Hour), zone})
			}
		}
	}
	found, next, failed := list(c, q, 1000, all, func(p spotPriceXML) bool {
		return filters.allow("availability-zone", p.Zone) && (products == nil || slices.Contains(products, p.Product))
	})
	return reply{NextToken: next, SpotPrices: &set[spotPriceXML]{found}}, failed
}

func dollars(amount float64) string { return strconv.FormatFloat(amount, 'f', 10, 64) }

type product struct {
	attributes map[string]string
	price      float64
}

// products returns what the price list has for a type. All but the first differ from plain Linux in one attribute.
func (c *Cloud) products(t Type) []product {
	var all []product
	for n, variant := range [][2]string{
		{"tenancy", "Shared"}, {"tenancy", "Dedicated"}, {"operatingSystem", "Windows"}, {"preInstalledSw", "SQL Web"},
		{"capacitystatus", "UnusedCapacityReservation"}, {"marketoption", "CapacityBlock"}, {"regionCode", "xx-other-1"},
	} {
		attributes := map[string]string{
			"instanceType": t.Name, "regionCode": c.options.Region, "operatingSystem": "Linux", "tenancy": "Shared",
			"preInstalledSw": "NA", "capacitystatus": "Used", "marketoption": "OnDemand",
		}
		attributes[variant[0]] = variant[1]
		all = append(all, product{attributes, t.OnDemand * float64(1+n)})
	}
	return all
}

// priceList is the Pricing API's reply, in which each product is JSON in a string.
type priceList struct {
	PriceList []string
	NextToken string `json:",omitempty"`
}

const productJSON = `{"product":{"productFamily":"Compute Instance","attributes":%s,"sku":"SKU"},"serviceCode":"AmazonEC2",` +
	`"terms":{"OnDemand":{"SKU.TERM":{"priceDimensions":{"SKU.TERM.RATE":{"unit":"Hrs","pricePerUnit":{"USD":%q}}}}}}}`

func (c *Cloud) getProducts(action string, body []byte) (priceList, *failure) {
	var request struct {
		ServiceCode, NextToken string
		MaxResults             int
		Filters                []struct{ Field, Value string }
	}
	if err := json.Unmarshal(body, &request); err != nil || action != "GetProducts" || request.ServiceCode != "AmazonEC2" {
		return priceList{}, fail(invalidValue, "This cloud serves only GetProducts for AmazonEC2.")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	pager, failed := c.pager(request.NextToken, request.MaxResults, 100)
	if failed != nil {
		return priceList{}, failed
	}
	var all []product
	for _, t := range c.options.Types {
		if c.faults.Priced(t.Name) {
			all = append(all, c.products(t)...)
		}
	}
	found, next := page(pager, all, func(p product) bool {
		for _, filter := range request.Filters {
			if p.attributes[filter.Field] != filter.Value {
				return false
			}
		}
		return true
	})
	prices := priceList{PriceList: []string{}, NextToken: next}
	for _, p := range found {
		attributes, _ := json.Marshal(p.attributes)
		prices.PriceList = append(prices.PriceList, fmt.Sprintf(productJSON, attributes, dollars(p.price)))
	}
	return prices, nil
}

// pricingCodes are the Pricing API's names for EC2's errors.
var pricingCodes = map[string]string{
	authFailure:              "UnrecognizedClientException",
	unauthorized:             "AccessDeniedException",
	throttled:                "ThrottlingException",
	internalError:            "InternalErrorException",
	invalidValue:             "InvalidParameterException",
	"InvalidPaginationToken": "InvalidNextTokenException",
}

func writePrices(w http.ResponseWriter, prices priceList, failed *failure) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	if failed == nil {
		_ = json.NewEncoder(w).Encode(prices)
		return
	}
	status := http.StatusBadRequest
	if failed.Code == internalError {
		status = http.StatusInternalServerError
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(failure{pricingCodes[failed.Code], failed.Message})
}
