package ec2

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"sync"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"
)

// Cloud is one region of one account. It serves EC2, the Pricing API and, under ControlPath, its own controls.
type Cloud struct {
	options Options
	control http.Handler
	// ctx is cancelled by Close.
	ctx      context.Context
	end      context.CancelFunc
	machines sync.WaitGroup

	mu        sync.Mutex
	faults    iaas.Injector
	calls     map[string]int
	subnets   []*subnet
	groups    []*group
	instances []*instance
	byID      map[string]*instance
	byToken   map[zonalToken]*instance
}

// New returns a cloud with no instances.
func New(options Options) *Cloud {
	c := &Cloud{
		options: options.withDefaults(),
		calls:   map[string]int{},
		byID:    map[string]*instance{},
		byToken: map[zonalToken]*instance{},
	}
	c.ctx, c.end = context.WithCancel(context.Background())
	c.control = c.controls()
	for _, s := range c.options.Subnets {
		c.subnets = append(c.subnets, newSubnet(s))
	}
	for _, id := range options.SecurityGroups {
		c.groups = append(c.groups, &group{Group: Group{ID: id, Name: id, VPC: c.subnets[0].VPC}})
	}
	c.SetFaults(options.Faults)
	return c
}

// Close ends all machines and waits until nothing of them is left. No more can be launched.
func (c *Cloud) Close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.machines.Wait()
}

// Calls returns the number of calls by action, the failed ones included.
func (c *Cloud) Calls() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.calls)
}

// newID is not seeded, so that a restarted cloud reuses no id.
func newID(kind string) string { return fmt.Sprintf("%s-0%016x", kind, rand.Uint64()) }
