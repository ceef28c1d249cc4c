// Package cellcost computes what the VMs of cells cost, for the cell node and the CLI.
package cellcost

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// Price is millionths of a US dollar for an hour. Unlike a float, it adds up exactly.
type Price int64

// Dollar is one dollar an hour.
const Dollar Price = 1_000_000

// MaxPrice is the most that the API's Dollars hold.
const MaxPrice = 1e6*Dollar - 1

// ParsePrice reads a decimal number of dollars.
func ParsePrice(dollars infrav1.Dollars) (Price, error) {
	amount, err := strconv.ParseFloat(string(dollars), 64)
	if err != nil || !(amount >= 0 && amount < 1e6) {
		return 0, fmt.Errorf("%q is not an amount of dollars", dollars)
	}
	return Price(math.Round(amount * float64(Dollar))), nil
}

// Dollars returns the price with at least two decimals.
func (p Price) Dollars() infrav1.Dollars {
	cents, rest := p/10_000, p%10_000
	return infrav1.Dollars(fmt.Sprintf("%d.%02d", cents/100, cents%100) + strings.TrimRight(fmt.Sprintf("%04d", rest), "0"))
}
