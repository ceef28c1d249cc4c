package cellcost

import (
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

func TestPrices(t *testing.T) {
	g := NewWithT(t)
	for text, price := range map[infrav1.Dollars]Price{"0.00": 0, "0.000001": 1, "0.0052": 5200, "2.50": 2_500_000, "100.00": 100 * Dollar} {
		g.Expect(ParsePrice(text)).To(Equal(price))
		g.Expect(price.Dollars()).To(Equal(text))
	}
	for _, text := range []infrav1.Dollars{"", "-1", "NaN", "$2", "1e30"} {
		g.Expect(ParsePrice(text)).Error().To(HaveOccurred(), string(text))
	}
}
