package gateway

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

func TestAFullLobbyClosesItsOldestCaller(t *testing.T) {
	var l lobby
	g, admitted, oldest, next := NewWithT(t), gbytes.NewBuffer(), gbytes.NewBuffer(), gbytes.NewBuffer()
	l.enter(admitted)()
	l.enter(oldest)
	l.enter(next)
	for range maxHandshakes - 1 {
		l.enter(gbytes.NewBuffer())
	}
	g.Expect([]bool{admitted.Closed(), oldest.Closed(), next.Closed()}).To(Equal([]bool{false, true, false}))
}

func TestHugeExponent(t *testing.T) {
	for value, want := range map[string]bool{"1e-2000000000": true, "+1.5E99999": true, "e99999": true, "1e3": false, "5E": false, "containerd://1e234567": false} {
		NewWithT(t).Expect(hugeExponent.MatchString(`{"cpu":"`+value+`"}`)).To(Equal(want), value)
	}
}
