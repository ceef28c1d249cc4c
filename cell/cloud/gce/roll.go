package gce

import (
	"maps"
	"sync"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
)

// linger is how long a deleted VM is still listed.
const linger = 10 * time.Minute

// roll has the VMs that are known to have existed. Without it, the end of one would show only as a long absence.
type roll struct {
	mu    sync.Mutex
	known map[string]entry
}

type entry struct {
	cloud.Instance
	noted time.Time
}

func (r *roll) note(instance cloud.Instance) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known == nil {
		r.known = map[string]entry{}
	}
	r.known[instance.ID] = entry{instance, time.Now()}
}

// call takes in a listing, and returns the ids that it lacks and that are not known to be gone.
func (r *roll) call(listed []cloud.Instance) (missing []string) {
	for _, instance := range listed {
		r.note(instance)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, e := range r.beyond(listed) {
		if e.State != cloud.Gone {
			missing = append(missing, id)
		} else if time.Since(e.noted) > linger {
			delete(r.known, id)
		}
	}
	return missing
}

// withGone adds to a listing the VMs that have lately gone.
func (r *roll) withGone(listed []cloud.Instance) []cloud.Instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.beyond(listed) {
		if e.State == cloud.Gone {
			listed = append(listed, e.Instance)
		}
	}
	return listed
}

func (r *roll) beyond(listed []cloud.Instance) map[string]entry {
	rest := maps.Clone(r.known)
	for _, instance := range listed {
		delete(rest, instance.ID)
	}
	return rest
}
