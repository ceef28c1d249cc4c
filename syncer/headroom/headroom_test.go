package headroom

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestHeadroomRisesAtOnceAndFallsSlowly(t *testing.T) {
	const live = 300 << 20
	var l load
	var allocated uint64
	var got []int
	for _, mib := range []uint64{1, 40, 0, 40, 1, 1, 1, 1, 1, 1} {
		allocated += mib << 20
		got = append(got, l.percent(allocated, live))
	}
	NewWithT(t).Expect(got).To(Equal([]int{25, 100, 100, 100, 100, 100, 75, 50, 25, 25}))
}
