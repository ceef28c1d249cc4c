package link_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

func TestAFullLobbyClosesItsOldestCaller(t *testing.T) {
	l := link.HandshakeLimiter{Max: 8}
	g, admitted, oldest, next := NewWithT(t), gbytes.NewBuffer(), gbytes.NewBuffer(), gbytes.NewBuffer()
	l.Add(admitted)()
	l.Add(oldest)
	l.Add(next)
	for range l.Max - 1 {
		l.Add(gbytes.NewBuffer())
	}
	g.Expect([]bool{admitted.Closed(), oldest.Closed(), next.Closed()}).To(Equal([]bool{false, true, false}))
}
