package gateway

import (
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxBody bounds a request, and a pod's status.
	maxBody = 128 << 10
	// bytesPerCall and connectionCost put writes and connections in terms of calls.
	bytesPerCall   = 4 << 10
	connectionCost = 10
	// maxHandshakes bounds what callers that are not known yet can make the node hold.
	maxHandshakes = 2048
)

// record is what outlasts a cell's connections.
type record struct {
	// calls and events bound what the cell can make the node ask of the API server.
	calls, events *rate.Limiter
	// lost is when the cell was first missed. The gateway's lock guards it.
	lost time.Time
}

func (g *Gateway) record(cell string) (known *record) {
	g.locked(func() {
		if g.records[cell] == nil {
			g.records[cell] = &record{calls: rate.NewLimiter(5, 200), events: rate.NewLimiter(0.2, 50)}
		}
		known = g.records[cell]
	})
	return known
}
