package gateway

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestHugeExponent(t *testing.T) {
	for value, want := range map[string]bool{"1e-2000000000": true, "+1.5E99999": true, "e99999": true, "1e3": false, "5E": false, "containerd://1e234567": false} {
		NewWithT(t).Expect(hugeExponent.MatchString(`{"cpu":"`+value+`"}`)).To(Equal(want), value)
	}
}
