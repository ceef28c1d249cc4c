package fleet

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/utils/clock"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
)

// maxLaunches limits one class's concurrent launches, so that a slow cloud cannot occupy every worker.
const maxLaunches = 16

// ClassState is what the Fleet remembers about one CellClass: its cloud client and its last listing.
type ClassState struct {
	// Launches must be held to call Launch.
	Launches *semaphore.Weighted
	// WarmLaunches must be held as well to launch a warm VM. It is smaller, so that pools leave room for pods.
	WarmLaunches *semaphore.Weighted

	timing Timing
	clock  clock.PassiveClock

	cloudMu sync.Mutex
	cloud   cloud.Cloud
	version string

	// Only the Fleet's Reconcile uses these fields, so they need no lock.
	lastPoll, lastCleanUp, lastMetered time.Time
	// lastSeen is when each metric series last had a VM.
	lastSeen map[[4]string]time.Time

	mu sync.Mutex
	// observations are keyed by launch token.
	observations    map[string]Observation
	noCapacityUntil map[offeringKey]time.Time
}

// Observation is what the cloud's listings have shown of one launch.
type Observation struct {
	// Instance is nil if the last listing had none.
	Instance *cloud.Instance
	// Absent is true once the VM has been missing from listings for longer than Timing.ListLag.
	Absent bool

	missingSince time.Time
}

// Terminated reports whether there is certainly no VM.
func (s Observation) Terminated() bool {
	return s.Absent || s.Instance != nil && s.Instance.State == cloud.Terminated
}

type offeringKey struct {
	machine, zone string
	market        infrav1.Market
}

func newClassState(timing Timing, clk clock.PassiveClock) *ClassState {
	return &ClassState{
		Launches: semaphore.NewWeighted(maxLaunches), WarmLaunches: semaphore.NewWeighted(maxLaunches / 2), timing: timing, clock: clk,
		observations: map[string]Observation{}, noCapacityUntil: map[offeringKey]time.Time{},
	}
}

// Observation returns what is known about the launch with the given token.
func (c *ClassState) Observation(token string) Observation {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.observations[token]
}

// Launch launches a VM, and records a lack of capacity for FirstAvailable.
func (c *ClassState) Launch(ctx context.Context, api cloud.Cloud, launch cloud.Launch) (cloud.Instance, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	instance, err := api.Launch(ctx, launch)

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case errors.Is(err, cloud.ErrNoCapacity):
		c.noCapacityUntil[offeringKey{launch.Type, launch.Zone, launch.Market}] = c.clock.Now().Add(c.timing.NoCapacityTTL)
	case !errors.Is(err, cloud.ErrRefused):
		// The call may have created a VM, so the time for which it was missing starts again.
		delete(c.observations, launch.Token)
	}
	return instance, err
}

// FirstAvailable returns the first offering that has not recently failed for lack of capacity.
func (c *ClassState) FirstAvailable(offerings []cloud.Offering) (cloud.Offering, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.clock.Now()
	for _, o := range offerings {
		if now.After(c.noCapacityUntil[offeringKey{o.Type, o.Zone, o.Market}]) {
			return o, true
		}
	}
	return cloud.Offering{}, false
}

// recordListing stores a listing that began at the given time. It returns the names of the Cells whose status differs
// from it.
func (c *ClassState) recordListing(cells []infrav1.Cell, listed []cloud.Instance, began time.Time) (changed []string) {
	byToken := map[string][]cloud.Instance{}
	for _, instance := range listed {
		byToken[instance.Token] = append(byToken[instance.Token], instance)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	observations := make(map[string]Observation, len(cells))
	for i := range cells {
		cell := &cells[i]
		if cell.Status.Launch == nil {
			continue
		}
		token := cell.Status.Launch.Token
		var current Observation
		for _, instance := range byToken[token] {
			if launchedBy(instance, cell) {
				current.Instance = &instance
			}
		}
		if current.Instance == nil {
			current.missingSince = c.observations[token].missingSince
			if current.missingSince.IsZero() {
				current.missingSince = c.clock.Now()
			}
			current.Absent = began.Sub(current.missingSince) > c.timing.ListLag
		}
		observations[token] = current
		known := cell.Status.Instance
		if seen := current.Instance; current.Absent || seen != nil && (seen.State != cloud.Alive || known == nil || *known != seen.CellInstance) {
			changed = append(changed, cell.Name)
		}
	}
	c.observations = observations
	return changed
}

// launchedBy reports whether the instance is the one that the Cell launched.
func launchedBy(instance cloud.Instance, cell *infrav1.Cell) bool {
	launch, known := cell.Status.Launch, cell.Status.Instance
	return launch != nil && launch.Token == instance.Token && (known == nil || known.ID == instance.ID)
}
