package gce

import (
	"maps"
	"sync"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
)

// tombstoneTTL is how long List still returns a deleted VM.
const tombstoneTTL = 10 * time.Minute

// instanceTracker remembers the VMs that have existed. GCE does not list a deleted VM, so without it a deletion would
// show only as a long absence.
type instanceTracker struct {
	mu    sync.Mutex
	known map[string]entry
}

type entry struct {
	cloud.Instance
	recorded time.Time
}

func (r *instanceTracker) record(instance cloud.Instance) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known == nil {
		r.known = map[string]entry{}
	}
	r.known[instance.ID] = entry{instance, time.Now()}
}

// recordListing stores a listing, and returns the known ids that it lacks and that are not known to be deleted.
func (r *instanceTracker) recordListing(listed []cloud.Instance) (missing []string) {
	for _, instance := range listed {
		r.record(instance)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, e := range r.missingFrom(listed) {
		if e.State != cloud.Terminated {
			missing = append(missing, id)
		} else if time.Since(e.recorded) > tombstoneTTL {
			delete(r.known, id)
		}
	}
	return missing
}

// withTombstones adds the recently deleted VMs to a listing.
func (r *instanceTracker) withTombstones(listed []cloud.Instance) []cloud.Instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.missingFrom(listed) {
		if e.State == cloud.Terminated {
			listed = append(listed, e.Instance)
		}
	}
	return listed
}

func (r *instanceTracker) missingFrom(listed []cloud.Instance) map[string]entry {
	rest := maps.Clone(r.known)
	for _, instance := range listed {
		delete(rest, instance.ID)
	}
	return rest
}
