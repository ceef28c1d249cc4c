package fleet

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
)

// maxLaunches is how many of a class's launches may wait on its cloud. The rest hold no worker meanwhile.
const maxLaunches = 16

// Class is what has been learnt from one class's cloud.
type Class struct {
	// Launches must be held to call Launch.
	Launches *semaphore.Weighted
	// Refills is the share of those that pools may have, so that pods can still take their VMs.
	Refills *semaphore.Weighted

	timing Timing

	opening sync.Mutex
	cloud   cloud.Cloud
	version string

	// Only the class's reconciler uses these.
	surveyed, tidied, metered time.Time
	// counted has when each series last had a VM.
	counted map[[4]string]time.Time

	mu sync.Mutex
	// sightings are by launch token.
	sightings map[string]Sighting
	avoided   map[place]time.Time
}

// Sighting is what listings have shown of a launch.
type Sighting struct {
	// Instance is nil if the last listing had none.
	Instance *cloud.Instance
	// Absent says that listings have had none for longer than they can lag.
	Absent bool

	missingSince time.Time
}

// Gone reports whether there is certainly no VM.
func (s Sighting) Gone() bool {
	return s.Absent || s.Instance != nil && s.Instance.State == cloud.Gone
}

type place struct {
	machine, zone string
	market        infrav1.Market
}

func newClass(timing Timing) *Class {
	return &Class{
		Launches: semaphore.NewWeighted(maxLaunches), Refills: semaphore.NewWeighted(maxLaunches / 2), timing: timing,
		sightings: map[string]Sighting{}, avoided: map[place]time.Time{},
	}
}

// Sighting returns what is known of a launch.
func (c *Class) Sighting(token string) Sighting {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sightings[token]
}

// Launch calls the cloud, and notes what its answer means for later launches and listings.
func (c *Class) Launch(ctx context.Context, api cloud.Cloud, launch cloud.Launch) (cloud.Instance, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	instance, err := api.Launch(ctx, launch)

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case errors.Is(err, cloud.ErrNoCapacity):
		c.avoided[place{launch.Type, launch.Zone, launch.Market}] = time.Now().Add(c.timing.Avoid)
	case !errors.Is(err, cloud.ErrRefused):
		// There may be a VM now, so its absence so far says nothing.
		delete(c.sightings, launch.Token)
	}
	return instance, err
}

// Available returns the first of the offerings for which the cloud has not lately lacked capacity.
func (c *Class) Available(offerings []cloud.Offering) (cloud.Offering, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for _, o := range offerings {
		if now.After(c.avoided[place{o.Type, o.Zone, o.Market}]) {
			return o, true
		}
	}
	return cloud.Offering{}, false
}

// record takes in a listing that began at the given time. It returns the Cells that do not agree with it.
func (c *Class) record(cells []infrav1.Cell, listed []cloud.Instance, began time.Time) (changed []string) {
	byToken := map[string][]cloud.Instance{}
	for _, instance := range listed {
		byToken[instance.Token] = append(byToken[instance.Token], instance)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	sightings := make(map[string]Sighting, len(cells))
	for i := range cells {
		cell := &cells[i]
		if cell.Status.Launch == nil {
			continue
		}
		token := cell.Status.Launch.Token
		var now Sighting
		for _, instance := range byToken[token] {
			if belongs(instance, cell) {
				now.Instance = &instance
			}
		}
		if now.Instance == nil {
			if now.missingSince = c.sightings[token].missingSince; now.missingSince.IsZero() {
				now.missingSince = time.Now()
			}
			now.Absent = began.Sub(now.missingSince) > c.timing.Settle
		}
		sightings[token] = now
		known := cell.Status.Instance
		if seen := now.Instance; now.Absent || seen != nil && (seen.State != cloud.Alive || known == nil || *known != seen.CellInstance) {
			changed = append(changed, cell.Name)
		}
	}
	c.sightings = sightings
	return changed
}

// belongs reports whether the instance is the one that the Cell launched.
func belongs(instance cloud.Instance, cell *infrav1.Cell) bool {
	launch, known := cell.Status.Launch, cell.Status.Instance
	return launch != nil && launch.Token == instance.Token && (known == nil || known.ID == instance.ID)
}
