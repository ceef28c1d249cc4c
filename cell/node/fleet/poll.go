package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
)

// cleanUpEvery is the number of idle periods between attempts to delete unused security groups and firewall rules.
const cleanUpEvery = 10

// pollResult tells Reconcile what to do after a poll.
type pollResult struct {
	// listed is true if the cloud answered.
	listed bool
	// busy is true if a VM is terminating.
	busy bool
	// empty is true if the class is being deleted and has nothing left in the cloud.
	empty bool
}

// poll lists the class's VMs, terminates the unwanted ones, and now and then deletes unused cloud resources.
func (f *Fleet) poll(ctx context.Context, class *infrav1.CellClass) (pollResult, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	api, err := f.Cloud(ctx, class)
	if err != nil {
		return pollResult{}, err
	}
	began := f.Clock.Now()
	listed, listErr := api.List(ctx)
	cells, err := index.Cells(ctx, f.Client, class.Name)
	if err != nil {
		return pollResult{}, err
	}
	c := f.Class(class.Name)
	if listErr == nil {
		for _, cell := range c.recordListing(cells, listed, began) {
			f.Changed(cell)
		}
	}
	unwanted, orphansErr := f.unwantedVMs(ctx, cells, listed)
	result := pollResult{listed: listErr == nil, busy: len(unwanted) > 0 || slices.ContainsFunc(cells, deleting)}
	if len(unwanted) > 0 {
		if err := api.Terminate(ctx, unwanted); err != nil {
			return result, fmt.Errorf("ending VMs: %w", err)
		}
	}
	if err := errors.Join(listErr, orphansErr); err != nil {
		return result, err
	}
	if class.DeletionTimestamp != nil {
		if len(cells) == 0 && !slices.ContainsFunc(listed, func(i cloud.Instance) bool { return i.State != cloud.Terminated }) {
			result.empty, err = f.finalCleanUp(ctx, api, class)
		}
		return result, err
	}
	if f.Clock.Since(c.lastCleanUp) > cleanUpEvery*f.Timing.IdlePeriod {
		c.lastCleanUp = f.Clock.Now()
		// Classes share a tenant's security group or firewall rule, so the Cells of every class count.
		var all infrav1.CellList
		if err := f.Client.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
			return result, err
		}
		if _, err := api.CleanUp(ctx, tenants(all.Items)); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot remove what tenants have left in the cloud")
		}
	}
	// Reading the offerings reports a wrong subnet or type on the class, before a pod fails on it.
	offerings, err := cloud.Candidates(ctx, api, cloud.Requirements{})
	if err == nil && len(offerings) == 0 {
		err = errors.New("spec.types: none of these is offered in the class's subnets")
	}
	return result, err
}

// unwantedVMs returns the ids of the VMs to terminate: those of deleted Cells, listed or not, and those that belong to
// no Cell.
func (f *Fleet) unwantedVMs(ctx context.Context, cells []infrav1.Cell, listed []cloud.Instance) ([]string, error) {
	// Cells are matched by launch token, because a claimed warm VM's tags may still name the warm Cell.
	byToken := make(map[string]*infrav1.Cell, len(cells))
	unwanted := map[string]bool{}
	for i := range cells {
		cell := &cells[i]
		if cell.Status.Launch != nil {
			byToken[cell.Status.Launch.Token] = cell
		}
		if deleting(*cell) && cell.Status.Instance != nil {
			unwanted[cell.Status.Instance.ID] = true
		}
	}
	var failures []error
	for _, instance := range listed {
		if instance.State >= cloud.Terminating {
			delete(unwanted, instance.ID)
			continue
		}
		cell := byToken[instance.Token]
		if cell == nil || !launchedBy(instance, cell) {
			// A launch is stored in its Cell before the cloud is called, but the cache may not show it yet.
			cell = &infrav1.Cell{}
			if err := f.Live.Get(ctx, client.ObjectKey{Name: instance.Cell}, cell); instance.Cell != "" && client.IgnoreNotFound(err) != nil {
				failures = append(failures, err)
				continue
			}
		}
		if deleting(*cell) || !launchedBy(instance, cell) {
			unwanted[instance.ID] = true
		}
	}
	return slices.Sorted(maps.Keys(unwanted)), errors.Join(failures...)
}

func (f *Fleet) finalCleanUp(ctx context.Context, api cloud.Cloud, class *infrav1.CellClass) (bool, error) {
	// The cache may not yet show a Cell that was created while the class was being deleted.
	var cells infrav1.CellList
	if err := f.Live.List(ctx, &cells); err != nil {
		return false, err
	}
	if slices.ContainsFunc(cells.Items, func(cell infrav1.Cell) bool { return cell.Spec.Class == class.Name }) {
		return false, nil
	}
	return api.CleanUp(ctx, nil)
}

func deleting(cell infrav1.Cell) bool { return cell.DeletionTimestamp != nil }

func tenants(cells []infrav1.Cell) []string {
	var ids []string
	for i := range cells {
		ids = append(ids, cells[i].Spec.TenantID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
