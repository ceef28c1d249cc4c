package engine

import "sync"

// dispatcher runs calls one at a time, in order, and never makes a caller wait. The super cluster's watches serve
// every tenant, so they must not wait for one tenant's handlers.
type dispatcher struct {
	mu      sync.Mutex
	calls   []func()
	running bool
}

func (d *dispatcher) do(call func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.calls = append(d.calls, call)
	if !d.running {
		d.running = true
		go d.drain()
	}
}

func (d *dispatcher) drain() {
	for calls := d.take(); len(calls) > 0; calls = d.take() {
		for _, call := range calls {
			call()
		}
	}
}

func (d *dispatcher) take() []func() {
	d.mu.Lock()
	defer d.mu.Unlock()
	calls := d.calls
	d.calls, d.running = nil, len(calls) > 0
	return calls
}
