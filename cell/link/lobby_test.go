package link_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

func TestAFullLobbyClosesItsOldestCaller(t *testing.T) {
	l := link.Lobby{Most: 8}
	g, admitted, oldest, next := NewWithT(t), gbytes.NewBuffer(), gbytes.NewBuffer(), gbytes.NewBuffer()
	l.Enter(admitted)()
	l.Enter(oldest)
	l.Enter(next)
	for range l.Most - 1 {
		l.Enter(gbytes.NewBuffer())
	}
	g.Expect([]bool{admitted.Closed(), oldest.Closed(), next.Closed()}).To(Equal([]bool{false, true, false}))
}
