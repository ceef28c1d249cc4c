package gce

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/api/compute/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
)

const (
	// parallelCalls limits the concurrent calls that GCE needs once for each VM.
	parallelCalls = 16
	// deletePause is how long a deletion is left to run. A listing cannot tell it from a VM that has only stopped.
	deletePause = 20 * time.Second
	// listFields leaves out the metadata, which has each VM's user data.
	listFields = "nextPageToken,unreachables,items/*/instances(name,zone,status,statusMessage,labels,networkInterfaces)"
)

// states maps the statuses of VMs that are not running. STOPPING may lead to TERMINATED, which in GCE means only
// stopped.
var states = map[string]cloud.State{
	"STOPPING": cloud.Stopped, "STOPPED": cloud.Stopped, "SUSPENDING": cloud.Stopped, "SUSPENDED": cloud.Stopped,
	"DEPROVISIONING": cloud.Stopped, "TERMINATED": cloud.Stopped,
}

// List implements cloud.Cloud. GCE does not list a deleted VM, so one that has left the listing is asked for by name.
func (p *provider) List(ctx context.Context) ([]cloud.Instance, error) {
	found, err := p.list(ctx, p.spec.Region+"-", fmt.Sprintf("(labels.%s = %q) (labels.%s = %q)", ownerLabel, p.owner, classLabel, p.classValue()))
	if err != nil {
		return nil, err
	}
	instances := make([]cloud.Instance, len(found))
	for n := range found {
		if instances[n] = p.instance(found[n]); instances[n].State == cloud.Alive {
			// A deletion that was accepted can still fail.
			p.deleting.Delete(instances[n].ID)
		}
	}
	missing := p.tracker.recordListing(instances)
	// A VM that cannot be read now is only missing from this listing, which callers do not take as proof.
	_ = forEach(missing, func(id string) error {
		instance, err := p.get(ctx, id)
		if err == nil && instance.State == cloud.Terminated {
			p.tracker.record(instance)
		}
		return err
	})
	return p.tracker.withTombstones(instances), nil
}

// list covers every zone whose name has the prefix, as a class may no longer name a VM's zone.
func (p *provider) list(ctx context.Context, zones, filter string) (found []*compute.Instance, _ error) {
	const method = "instances.aggregatedList"
	ours := func(scope string) bool { return strings.HasPrefix(path.Base(scope), zones) }
	var unreachable []string
	call := p.compute.Instances.AggregatedList(p.spec.Project).Filter(filter).ReturnPartialSuccess(true).Fields(listFields)
	err := call.Pages(ctx, func(page *compute.InstanceAggregatedList) error {
		unreachable = append(unreachable, page.Unreachables...)
		for scope, items := range page.Items {
			if ours(scope) {
				found = append(found, items.Instances...)
			}
		}
		return nil
	})
	if n := slices.IndexFunc(unreachable, ours); n >= 0 {
		return nil, fmt.Errorf("%s: Google cannot reach %s", method, path.Base(unreachable[n]))
	}
	return found, p.explain(ctx, method, err)
}

// get returns the VM with the given id, in the state Terminated if it does not exist.
func (p *provider) get(ctx context.Context, id string) (cloud.Instance, error) {
	zone, name := path.Split(id)
	found, err := p.compute.Instances.Get(p.spec.Project, path.Clean(zone), name).Context(ctx).Do()
	if notFound(err) {
		return p.tombstone(id), nil
	} else if err != nil {
		return cloud.Instance{}, p.explain(ctx, "instances.get", err)
	}
	return p.instance(found), nil
}

func (p *provider) tombstone(id string) cloud.Instance {
	gone := p.instance(&compute.Instance{Zone: path.Dir(id), Name: path.Base(id)})
	gone.State, gone.Reason = cloud.Terminated, "it was deleted"
	return gone
}

// instance gives a VM the id ZONE/NAME, by which GCE's calls know it.
func (p *provider) instance(in *compute.Instance) cloud.Instance {
	id := path.Base(in.Zone) + "/" + in.Name
	out := cloud.Instance{
		CellInstance: infrav1.CellInstance{ID: id, ProviderID: "gce://" + p.spec.Project + "/" + id, Region: p.spec.Region, Peers: peersOf(in.Labels)},
		Cell:         in.Labels[cellLabel], Token: strings.TrimPrefix(in.Name, namePrefix), State: states[in.Status],
	}
	if out.State != cloud.Alive {
		out.Reason = strings.TrimSpace("it is " + in.Status + " " + p.scrub(in.StatusMessage))
	}
	if len(in.NetworkInterfaces) == 0 {
		return out
	}
	nic := in.NetworkInterfaces[0]
	out.HostIP = nic.NetworkIP
	if len(nic.AliasIpRanges) > 0 {
		out.PodIP = strings.TrimSuffix(nic.AliasIpRanges[0].IpCidrRange, "/32")
	}
	if len(nic.AccessConfigs) > 0 {
		out.PublicIP = nic.AccessConfigs[0].NatIP
	}
	return out
}

// Terminate implements cloud.Cloud. It returns the first error.
func (p *provider) Terminate(ctx context.Context, ids []string) error {
	return forEach(ids, func(id string) error {
		zone, name, _ := strings.Cut(id, "/")
		if !strings.HasPrefix(zone, p.spec.Region+"-") || name == "" {
			return nil
		}
		if _, inProgress := p.deleting.Get(id); inProgress {
			return nil
		}
		_, err := p.compute.Instances.Delete(p.spec.Project, zone, name).Context(ctx).Do()
		if notFound(err) {
			// This is how a restarted node learns of a VM that went while it was down.
			p.tracker.record(p.tombstone(id))
			return nil
		} else if _, reason := statusOf(err); reason == "resourceNotReady" {
			// It is being made or deleted, and the next listing says which.
			return nil
		}
		if err == nil {
			p.deleting.Set(id, true, deletePause)
		}
		return p.explain(ctx, "instances.delete", err)
	})
}

// forEach calls the function for every id, even after an error, and returns the first error.
func forEach(ids []string, call func(id string) error) error {
	var calls errgroup.Group
	calls.SetLimit(parallelCalls)
	for _, id := range ids {
		calls.Go(func() error { return call(id) })
	}
	return calls.Wait()
}
