package gateway

import (
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxBody bounds a request, and a pod's status.
	maxBody = 128 << 10
	// bytesPerCall and connectionCost convert a write and a new connection into tokens of cellState.calls.
	bytesPerCall   = 4 << 10
	connectionCost = 10
	// maxHandshakes limits the connections that are not authenticated yet.
	maxHandshakes = 2048
)

// cellState is the part of a cell's state that outlasts its connections.
type cellState struct {
	// calls and events limit the API server requests that the cell can cause.
	calls, events *rate.Limiter
	// disconnectedAt is when the cell was first found disconnected. Gateway.mu guards it.
	disconnectedAt time.Time
}

func (g *Gateway) stateOf(cell string) (known *cellState) {
	g.locked(func() {
		if g.states[cell] == nil {
			g.states[cell] = &cellState{calls: rate.NewLimiter(5, 200), events: rate.NewLimiter(0.2, 50)}
		}
		known = g.states[cell]
	})
	return known
}
