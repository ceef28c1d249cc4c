package cloud

import (
	"time"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// PriceOf returns what the VM of a Cell that has a launch costs for an hour.
func PriceOf(cell *infrav1.Cell) Price {
	price, _ := ParsePrice(cell.Status.Launch.Price) // The API server has checked it.
	return price
}

// Cost returns what a Cell's VM has cost by a time, at the price of its launch. It is an amount, and not one for an hour.
func Cost(cell *infrav1.Cell, by time.Time) Price {
	launch := cell.Status.Launch
	if launch == nil || cell.Status.Instance == nil {
		return 0
	}
	if end := cell.Status.EndTime; end != nil {
		by = end.Time
	}
	return min(Price(float64(PriceOf(cell))*max(by.Sub(launch.Time.Time).Hours(), 0)+0.5), MaxPrice)
}
