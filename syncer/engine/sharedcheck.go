package engine

import (
	"context"
	"sync"
)

// sharedCheck lets callers share the runs of a check. Each gets the result of a run that began after it asked, so no
// result is older than the caller's own check would have been.
type sharedCheck struct {
	check func() error

	mu      sync.Mutex
	running bool
	// next is the run that callers wait for, and that has yet to begin.
	next *checkRun
}

type checkRun struct {
	done chan struct{}
	err  error
}

func (c *sharedCheck) do(ctx context.Context) error {
	run := c.join()
	select {
	case <-run.done:
		return run.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *sharedCheck) join() *checkRun {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = &checkRun{done: make(chan struct{})}
	}
	if !c.running {
		c.running = true
		go c.drain()
	}
	return c.next
}

func (c *sharedCheck) drain() {
	for run := c.take(); run != nil; run = c.take() {
		run.err = c.check()
		close(run.done)
	}
}

func (c *sharedCheck) take() *checkRun {
	c.mu.Lock()
	defer c.mu.Unlock()
	run := c.next
	c.next, c.running = nil, run != nil
	return run
}
