package report

import (
	"slices"
	"strconv"
)

// Runs are a figure's values, one for each run and at least one.
type Runs []float64

// Median returns the middle value, or the mean of the middle two.
func (r Runs) Median() float64 {
	sorted := slices.Sorted(slices.Values(r))
	return rounded((sorted[(len(r)-1)/2] + sorted[len(r)/2]) / 2)
}

// rounded keeps four digits.
func rounded(value float64) float64 {
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 4, 64), 64)
	return value
}
