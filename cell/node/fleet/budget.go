package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
)

type reservation struct {
	class, tenant string
	price         cellcost.Price
	warm          bool
}

// OverBudget says which limit of a class or a tenant a launch would pass.
type OverBudget string

func (o OverBudget) Error() string { return string(o) }

// Reserve counts a launch against its class's limits until Release, or returns OverBudget.
func (f *Fleet) Reserve(ctx context.Context, class *infrav1.CellClass, cell string, price cellcost.Price) error {
	return f.ReserveFor(ctx, class, cell, "", price)
}

// ReserveFor is Reserve for a Cell of the tenant with that id, whose budget counts too.
func (f *Fleet) ReserveFor(ctx context.Context, class *infrav1.CellClass, cell, tenant string, price cellcost.Price) error {
	wanted := reservation{class: class.Name, tenant: tenant, price: price}
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.waiting, cell)
	if err := f.withinBudget(ctx, cell, wanted); err != nil {
		return err
	}
	err := f.reserve(ctx, class, cell, wanted)
	if err != nil && f.fitsWithoutPools(ctx, class, cell, price) {
		f.waiting[cell] = class.Name
	}
	return err
}

// fitsWithoutPools reports whether it would help a pod if the pools gave way.
func (f *Fleet) fitsWithoutPools(ctx context.Context, class *infrav1.CellClass, cell string, price cellcost.Price) bool {
	cells, err := index.Cells(ctx, f.Client, class.Name)
	others := f.beside(cell, cells, func(r reservation) bool { return r.class == class.Name && !r.warm })
	for i := range cells {
		if cells[i].Spec.Warm != nil {
			delete(others, cells[i].Name)
		}
	}
	return err == nil && withinLimits(class, others, price) == nil
}

// ReserveWarm is Reserve for a pool's Cell, which comes after the pods that wait.
func (f *Fleet) ReserveWarm(ctx context.Context, class *infrav1.CellClass, cell string, price cellcost.Price) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if slices.Contains(slices.Collect(maps.Values(f.waiting)), class.Name) {
		return OverBudget(fmt.Sprintf("pods wait at the limits of CellClass %q", class.Name))
	}
	return f.reserve(ctx, class, cell, reservation{class: class.Name, price: price, warm: true})
}

// ReserveClaim moves a warm VM to a pod's Cell. That leaves the class as it was, so only the tenant's budget counts.
func (f *Fleet) ReserveClaim(ctx context.Context, cell *infrav1.Cell, warm string, price cellcost.Price) error {
	wanted := reservation{class: cell.Spec.Class, tenant: cell.Spec.TenantID, price: price}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.withinBudget(ctx, cell.Name, wanted); err != nil {
		return err
	}
	delete(f.waiting, cell.Name)
	delete(f.reserved, warm)
	f.reserved[cell.Name] = wanted
	return nil
}

// Waits reports whether the last reservation for a pod's Cell failed for want of room that other VMs hold.
func (f *Fleet) Waits(cell string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.waiting[cell] != ""
}

func (f *Fleet) reserve(ctx context.Context, class *infrav1.CellClass, cell string, wanted reservation) error {
	cells, err := index.Cells(ctx, f.Client, class.Name)
	if err != nil {
		return err
	}
	others := f.beside(cell, cells, func(r reservation) bool { return r.class == class.Name })
	if err := withinLimits(class, others, wanted.price); err != nil {
		return err
	}
	f.reserved[cell] = wanted
	return nil
}

// beside returns the prices of the Cells and of the chosen reservations, but for one Cell's.
func (f *Fleet) beside(cell string, cells []infrav1.Cell, choose func(reservation) bool) map[string]cellcost.Price {
	others := prices(cells)
	for name, r := range f.reserved {
		if choose(r) {
			others[name] = max(others[name], r.price)
		}
	}
	delete(others, cell)
	return others
}

func withinLimits(class *infrav1.CellClass, others map[string]cellcost.Price, price cellcost.Price) error {
	limits := class.Spec.Limits
	if limits.Cells != nil && len(others) >= int(*limits.Cells) {
		return OverBudget(fmt.Sprintf("CellClass %q is at its limit of %d cells", class.Name, *limits.Cells))
	}
	if limits.HourlyCost == "" {
		return nil
	}
	most, err := cellcost.ParsePrice(limits.HourlyCost)
	if err == nil && sum(others)+price > most {
		return OverBudget(fmt.Sprintf("a VM at $%s an hour would take CellClass %q past its limit of $%s", price.Dollars(), class.Name, most.Dollars()))
	}
	return err
}

// withinBudget counts the tenant's cells of every class.
func (f *Fleet) withinBudget(ctx context.Context, cell string, wanted reservation) error {
	tenant, err := index.Cluster(ctx, f.Client, wanted.tenant)
	if tenant == nil {
		return err
	}
	var profile infrav1.TenantProfile
	if err := f.Client.Get(ctx, client.ObjectKey{Name: tenant.Spec.Profile}, &profile); apierrors.IsNotFound(err) {
		return OverBudget(fmt.Sprintf("the tenant's budget is not known, as there is no TenantProfile %q", tenant.Spec.Profile))
	} else if err != nil || profile.Spec.Placement.Cells.HourlyCost == "" {
		return err
	}
	most, err := cellcost.ParsePrice(profile.Spec.Placement.Cells.HourlyCost)
	if err != nil {
		return err
	}
	cells, err := index.TenantCells(ctx, f.Client, wanted.tenant)
	if used := sum(f.beside(cell, cells, func(r reservation) bool { return r.tenant == wanted.tenant })); used+wanted.price > most {
		return OverBudget(fmt.Sprintf("a VM at $%s an hour would take the tenant past its budget of $%s an hour, of which its cells use $%s (placement.cells.hourlyCost of TenantProfile %q)",
			wanted.price.Dollars(), most.Dollars(), used.Dollars(), profile.Name))
	}
	return err
}

// Release ends a reservation, if there is one.
func (f *Fleet) Release(cell string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.reserved, cell)
	delete(f.waiting, cell)
}

// prices returns the price of each Cell that may have a VM.
func prices(cells []infrav1.Cell) map[string]cellcost.Price {
	all := make(map[string]cellcost.Price, len(cells))
	for i := range cells {
		if cell := &cells[i]; cell.Status.Launch != nil && !handingOver(cell) {
			all[cell.Name] = cellcost.PriceOf(cell)
		}
	}
	return all
}

// handingOver reports whether a warm Cell's VM counts as its claimant's.
func handingOver(cell *infrav1.Cell) bool {
	return cell.Status.ClaimedBy != "" && cell.DeletionTimestamp == nil
}

func sum(prices map[string]cellcost.Price) (total cellcost.Price) {
	for _, price := range prices {
		total += price
	}
	return total
}
