package load

import (
	"math"
	"slices"
	"time"
)

// Sample is one pod's life until it was seen ready. It begins before the request that creates it.
type Sample struct{ Created, Ready time.Time }

// Samples are those of at least one pod.
type Samples []Sample

// Span returns the first creation and the last readiness.
func (s Samples) Span() (from, to time.Time) {
	return slices.MinFunc(s, func(a, b Sample) int { return a.Created.Compare(b.Created) }).Created,
		slices.MaxFunc(s, func(a, b Sample) int { return a.Ready.Compare(b.Ready) }).Ready
}

// Rate returns the pods a second over the Span.
func (s Samples) Rate() float64 {
	from, to := s.Span()
	return float64(len(s)) / to.Sub(from).Seconds()
}

// ReadyIn counts the pods that became ready after from, and no later than to.
func (s Samples) ReadyIn(from, to time.Time) (pods int) {
	for _, sample := range s {
		if sample.Ready.After(from) && !sample.Ready.After(to) {
			pods++
		}
	}
	return pods
}

// Latencies returns how long each pod took.
func (s Samples) Latencies() Distribution {
	seconds := make([]float64, len(s))
	for i, sample := range s {
		seconds[i] = sample.Ready.Sub(sample.Created).Seconds()
	}
	return Sorted(seconds)
}

// Distribution is values in rising order.
type Distribution []float64

// Sorted returns the distribution of the values.
func Sorted(values []float64) Distribution { return slices.Sorted(slices.Values(values)) }

// Percentile returns the least value that so many percent of them do not exceed.
func (d Distribution) Percentile(percent float64) float64 {
	return d[max(int(math.Ceil(percent*float64(len(d))/100)), 1)-1]
}
