package gce

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"
)

const (
	running  = "RUNNING"
	stopping = "STOPPING"
	// stopped is GCE's word for an instance that is still there.
	stopped = "TERMINATED"
	// Deleted is a status that only Instances shows.
	Deleted = "DELETED"

	spot = "SPOT"
)

type instance struct {
	Instance
	// id is ZONE/NAME.
	id        string
	gpus      int
	made      time.Time
	addresses []netip.Addr
	// halt ends the machine, and halted says that Boot has returned.
	halt                      context.CancelFunc
	halted, doomed, preempted bool
}

// Instances returns every instance ever launched, oldest first. Callers must not change them.
func (c *Cloud) Instances() (all []Instance) {
	c.locked(func() {
		for _, i := range c.instances {
			all = append(all, i.Instance)
		}
	})
	return all
}

// VMs implements iaas.Cloud.
func (c *Cloud) VMs() (all []iaas.VM) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, i := range c.instances {
		all = append(all, iaas.VM{ID: i.id, Cell: i.Labels["nested-cell-name"], PeerGroup: c.peerGroup(i), Gone: i.Status == Deleted})
	}
	return all
}

func (c *Cloud) boot(i *instance) {
	var ctx context.Context
	ctx, i.halt = context.WithCancel(c.ctx)
	machine := iaas.Machine{
		ID: i.id, Type: path.Base(i.MachineType), GPUs: i.gpus, HostIP: i.addresses[0], UserData: i.userData(),
		PeerGroup: c.peerGroup(i), Metadata: c.metadata(i),
	}
	if len(i.addresses) > 1 {
		machine.PodIP = i.addresses[1]
	}
	c.machines.Go(func() {
		_ = c.options.Boot(ctx, machine) // One that fails has shut down.
		c.locked(func() {
			i.halt()
			i.halted, i.Status = true, stopped
			if i.doomed {
				c.remove(i)
			}
		})
	})
}

func (c *Cloud) remove(i *instance) {
	if i.Status == Deleted {
		return
	}
	i.doomed, i.Status = true, stopping
	i.halt()
	if i.halted {
		i.Status = Deleted
		c.addresses.Release(i.addresses...)
		delete(c.byID, i.id)
	}
}

func (c *Cloud) named(r call) (*instance, *failure) {
	if i := c.byID[r.PathValue("zone")+"/"+r.PathValue("name")]; i != nil {
		return i, nil
	}
	return nil, missing(strings.TrimPrefix(r.URL.Path, "/compute/v1/"))
}

func (c *Cloud) get(r call) (Instance, *failure) {
	i, failed := c.named(r)
	if failed != nil {
		return Instance{}, failed
	}
	return i.Instance, nil
}

func (c *Cloud) delete(r call) (operation, *failure) {
	i, failed := c.named(r)
	switch {
	case failed != nil:
		return operation{}, failed
	case i.doomed:
		return operation{}, &failure{http.StatusBadRequest, "resourceNotReady", fmt.Sprintf("The resource '%s' is not ready", i.id)}
	case slices.Contains(c.faults.Protected, i.id):
		return operation{}, invalid("The resource '%s' is protected against deletion.", i.id)
	case c.faults.Chance(c.faults.IgnoredTerminates):
		return c.begin(r, &failure{http.StatusServiceUnavailable, "INTERNAL_ERROR", "Internal error."}), nil
	}
	c.remove(i)
	return c.begin(r, nil), nil
}

type aggregated struct {
	Items map[string]*scoped `json:"items"`
	Next  string             `json:"nextPageToken,omitempty"`
}

type scoped struct {
	Instances []Instance `json:"instances,omitempty"`
}

var labelTerm = regexp.MustCompile(`\(?labels\.([-\w]+) = "([-\w]*)"\)? ?`)

func (c *Cloud) aggregatedList(r call) (aggregated, *failure) {
	filter := r.FormValue("filter")
	if labelTerm.ReplaceAllString(filter, "") != "" {
		return aggregated{}, invalid("Invalid value for field 'filter': '%s'.", filter)
	}
	terms := labelTerm.FindAllStringSubmatch(filter, -1)
	found := page(c, r, c.instances, func(i *instance) bool {
		return i.Status != Deleted && time.Since(i.made) >= c.faults.Lag.Duration &&
			!slices.ContainsFunc(terms, func(term []string) bool { return i.Labels[term[1]] != term[2] })
	})
	reply := aggregated{Items: map[string]*scoped{"zones/" + ZoneA: {}, "zones/" + ZoneB: {}}, Next: found.Next}
	for _, i := range found.Items {
		zone, shown := reply.Items["zones/"+path.Dir(i.id)], i.Instance
		if fields := r.FormValue("fields"); fields != "" && !strings.Contains(fields, "metadata") {
			shown.Metadata.Items = nil
		}
		zone.Instances = append(zone.Instances, shown)
	}
	return reply, nil
}

// change applies an outside event to a running instance.
func (c *Cloud) change(id string, apply func(*instance) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := c.byID[id]
	if i == nil || i.Status != running || c.ctx.Err() != nil {
		return fmt.Errorf("no instance %s is running", id)
	}
	return apply(i)
}

// Stop implements iaas.Cloud.
func (c *Cloud) Stop(id string) error {
	return c.change(id, func(i *instance) error {
		i.Status = stopping
		i.halt()
		return nil
	})
}

// Terminate implements iaas.Cloud.
func (c *Cloud) Terminate(id string) error {
	return c.change(id, func(i *instance) error {
		c.remove(i)
		return nil
	})
}

// Reclaim implements iaas.Cloud. GCE gives 30 seconds.
func (c *Cloud) Reclaim(id string, notice time.Duration) error {
	return c.change(id, func(i *instance) error {
		if i.Scheduling.Model != spot {
			return fmt.Errorf("%s is not a spot instance", id)
		}
		i.preempted = true
		time.AfterFunc(notice, func() {
			c.locked(func() {
				i.halt()
				if i.Scheduling.OnTermination == "DELETE" {
					c.remove(i)
				}
			})
		})
		return nil
	})
}
