package cellcost

import (
	"time"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// PriceOf returns the hourly price of a Cell's VM. The Cell must have status.launch.
func PriceOf(cell *infrav1.Cell) Price {
	price, _ := ParsePrice(cell.Status.Launch.Price) // The API server has checked it.
	return price
}

// Accrued returns what a Cell's VM has cost by the given time, at the price of its launch. The result is a total, not an hourly rate.
func Accrued(cell *infrav1.Cell, by time.Time) Price {
	launch := cell.Status.Launch
	if launch == nil || cell.Status.Instance == nil {
		return 0
	}
	if end := cell.Status.EndTime; end != nil {
		by = end.Time
	}
	return min(Price(float64(PriceOf(cell))*max(by.Sub(launch.Time.Time).Hours(), 0)+0.5), MaxPrice)
}
