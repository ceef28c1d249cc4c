package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
)

// tidyEvery is the number of idle periods between attempts to remove what tenants have left.
const tidyEvery = 10

// findings are what a survey leaves to do.
type findings struct {
	// listed says that the cloud answered.
	listed bool
	// busy says that a VM is on its way out.
	busy bool
	// empty says that nothing of a deleted class is left.
	empty bool
}

// survey lists the class's VMs, and ends those that are not wanted.
func (f *Fleet) survey(ctx context.Context, class *infrav1.CellClass) (findings, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	api, err := f.Cloud(ctx, class)
	if err != nil {
		return findings{}, err
	}
	began := time.Now()
	listed, listErr := api.List(ctx)
	cells, err := index.Cells(ctx, f.Client, class.Name)
	if err != nil {
		return findings{}, err
	}
	c := f.Class(class.Name)
	if listErr == nil {
		for _, cell := range c.record(cells, listed, began) {
			f.Changed(cell)
		}
	}
	doomed, orphansErr := f.unwanted(ctx, cells, listed)
	found := findings{listed: listErr == nil, busy: len(doomed) > 0 || slices.ContainsFunc(cells, deleting)}
	if len(doomed) > 0 {
		if err := api.Terminate(ctx, doomed); err != nil {
			return found, fmt.Errorf("ending VMs: %w", err)
		}
	}
	if err := errors.Join(listErr, orphansErr); err != nil {
		return found, err
	}
	if class.DeletionTimestamp != nil {
		if len(cells) == 0 && !slices.ContainsFunc(listed, func(i cloud.Instance) bool { return i.State != cloud.Gone }) {
			found.empty, err = f.lastTidy(ctx, api, class)
		}
		return found, err
	}
	if time.Since(c.tidied) > tidyEvery*f.Timing.Idle {
		c.tidied = time.Now()
		// Classes share what a tenant has, and another may be launching into it.
		var all infrav1.CellList
		if err := f.Client.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
			return found, err
		}
		if _, err := api.Tidy(ctx, tenants(all.Items)); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot remove what tenants have left in the cloud")
		}
	}
	// This shows a wrong subnet or type before any pod does.
	offerings, err := cloud.Candidates(ctx, api, cloud.Need{})
	if err == nil && len(offerings) == 0 {
		err = errors.New("spec.types: none of these is offered in the class's subnets")
	}
	return found, err
}

// unwanted returns the ids of the VMs to end: those of deleted Cells, listed or not, and those of no Cell.
func (f *Fleet) unwanted(ctx context.Context, cells []infrav1.Cell, listed []cloud.Instance) ([]string, error) {
	// A warm VM's tags may not name the Cell that has it now.
	byToken := make(map[string]*infrav1.Cell, len(cells))
	doomed := map[string]bool{}
	for i := range cells {
		cell := &cells[i]
		if cell.Status.Launch != nil {
			byToken[cell.Status.Launch.Token] = cell
		}
		if deleting(*cell) && cell.Status.Instance != nil {
			doomed[cell.Status.Instance.ID] = true
		}
	}
	var failures []error
	for _, instance := range listed {
		if instance.State >= cloud.Ending {
			delete(doomed, instance.ID)
			continue
		}
		cell := byToken[instance.Token]
		if cell == nil || !belongs(instance, cell) {
			// A launch is stored before it is made, but the cache may not show it yet.
			cell = &infrav1.Cell{}
			if err := f.Live.Get(ctx, client.ObjectKey{Name: instance.Cell}, cell); instance.Cell != "" && client.IgnoreNotFound(err) != nil {
				failures = append(failures, err)
				continue
			}
		}
		if deleting(*cell) || !belongs(instance, cell) {
			doomed[instance.ID] = true
		}
	}
	return slices.Sorted(maps.Keys(doomed)), errors.Join(failures...)
}

func (f *Fleet) lastTidy(ctx context.Context, api cloud.Cloud, class *infrav1.CellClass) (bool, error) {
	// The cache may not show a Cell that was made as the class was deleted.
	var cells infrav1.CellList
	if err := f.Live.List(ctx, &cells); err != nil {
		return false, err
	}
	if slices.ContainsFunc(cells.Items, func(cell infrav1.Cell) bool { return cell.Spec.Class == class.Name }) {
		return false, nil
	}
	return api.Tidy(ctx, nil)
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
