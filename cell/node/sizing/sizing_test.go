package sizing

import (
	"math/rand/v2"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellrequest"
)

func TestChoicesAreAllThatFitCheapestFirst(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 2))
	architectures, markets := []infrav1.Architecture{"amd64", "arm64"}, []infrav1.Market{infrav1.OnDemand, infrav1.Spot}
	for range 500 {
		class := &infrav1.CellClassSpec{Images: []infrav1.CellImage{{Architecture: architectures[random.IntN(2)]}}, Spot: random.IntN(2) == 0}
		r := cellrequest.Request{MilliCPU: random.Int64N(8000), Memory: random.Int64N(8) << 30, GPUs: random.Int64N(2)}
		var offerings, want []cloud.Offering
		for i := range 30 {
			o := cloud.Offering{
				Type: strconv.Itoa(i), Architecture: architectures[random.IntN(2)], Market: markets[random.IntN(2)],
				CPUs: 1 << random.IntN(4), Memory: 1 << (30 + random.IntN(4)), GPUs: random.Int64N(2), Price: cellcost.Price(30 - i),
			}
			offerings = append(offerings, o)
			// With whole GiB up to 8, a type has room exactly when it is larger than the pod.
			if o.Architecture == class.Images[0].Architecture && (o.Market == infrav1.Spot) == class.Spot &&
				o.CPUs*1000 >= r.MilliCPU && o.Memory > r.Memory && o.GPUs == r.GPUs {
				want = append([]cloud.Offering{o}, want...)
			}
		}
		got, err := Choices(r, class, offerings)
		g.Expect(got).To(Equal(want))
		g.Expect(err != nil).To(Equal(want == nil))
	}
}
