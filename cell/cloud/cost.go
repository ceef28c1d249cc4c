package cloud

import (
	"time"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// Cost returns what a Cell's VM has cost by a time, at the price of its launch. It is an amount, and not one for an hour.
func Cost(cell *infrav1.Cell, by time.Time) Price {
	launch := cell.Status.Launch
	if launch == nil || cell.Status.Instance == nil {
		return 0
	}
	if end := cell.Status.EndTime; end != nil {
		by = end.Time
	}
	price, _ := ParsePrice(launch.Price) // The API server has checked it.
	return min(Price(float64(price)*max(by.Sub(launch.Time.Time).Hours(), 0)+0.5), MaxPrice)
}
