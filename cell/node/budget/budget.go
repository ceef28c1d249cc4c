// Package budget holds launches to the limits of their CellClass and to their tenant's hourly cost.
package budget

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
)

// Tracker adds the launches that this process has begun to those in the cache, which may not show them yet.
type Tracker struct {
	cache client.Reader

	mu sync.Mutex
	// reserved is keyed by the Cell's name.
	reserved map[string]reservation
	// waiting holds the class of each pod's Cell that would fit if the class's warm VMs were gone.
	waiting map[string]string
}

// NewTracker returns a Tracker that reads from a cache with the indexes of package index.
func NewTracker(cache client.Reader) *Tracker {
	return &Tracker{cache: cache, reserved: map[string]reservation{}, waiting: map[string]string{}}
}

type reservation struct {
	class, tenant string
	price         cellcost.Price
	warm          bool
}

// ExceededError says which limit of a class or a tenant a launch would exceed.
type ExceededError string

func (e ExceededError) Error() string { return string(e) }

// Reserve counts the launch of a pod's Cell until Release, or returns an ExceededError. The tenant is an id, or "" for
// a pod of the super cluster.
func (t *Tracker) Reserve(ctx context.Context, class *infrav1.CellClass, cell, tenant string, price cellcost.Price) error {
	wanted := reservation{class: class.Name, tenant: tenant, price: price}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.waiting, cell)
	if err := t.checkTenantBudget(ctx, cell, wanted); err != nil {
		return err
	}
	err := t.reserve(ctx, class, cell, wanted)
	if err != nil && t.fitsWithoutPools(ctx, class, cell, price) {
		t.waiting[cell] = class.Name
	}
	return err
}

// fitsWithoutPools reports whether a launch would be within the class's limits if its warm VMs were gone.
func (t *Tracker) fitsWithoutPools(ctx context.Context, class *infrav1.CellClass, cell string, price cellcost.Price) bool {
	cells, err := index.Cells(ctx, t.cache, class.Name)
	others := t.otherPrices(cell, cells, func(r reservation) bool { return r.class == class.Name && !r.warm })
	for i := range cells {
		if cells[i].Spec.Warm != nil {
			delete(others, cells[i].Name)
		}
	}
	return err == nil && checkClassLimits(class, others, price) == nil
}

// ReserveWarm is Reserve for a warm Cell. It fails while a pod waits for room in the class.
func (t *Tracker) ReserveWarm(ctx context.Context, class *infrav1.CellClass, cell string, price cellcost.Price) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if slices.Contains(slices.Collect(maps.Values(t.waiting)), class.Name) {
		return ExceededError(fmt.Sprintf("pods wait at the limits of CellClass %q", class.Name))
	}
	return t.reserve(ctx, class, cell, reservation{class: class.Name, price: price, warm: true})
}

// ReserveClaim moves a warm VM to a pod's Cell. The class's usage does not change, so only the tenant's budget counts.
func (t *Tracker) ReserveClaim(ctx context.Context, cell *infrav1.Cell, warm string, price cellcost.Price) error {
	wanted := reservation{class: cell.Spec.Class, tenant: cell.Spec.TenantID, price: price}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.checkTenantBudget(ctx, cell.Name, wanted); err != nil {
		return err
	}
	delete(t.waiting, cell.Name)
	delete(t.reserved, warm)
	t.reserved[cell.Name] = wanted
	return nil
}

// WaitsForPools reports whether the last reservation of a pod's Cell failed only because of warm VMs.
func (t *Tracker) WaitsForPools(cell string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.waiting[cell] != ""
}

func (t *Tracker) reserve(ctx context.Context, class *infrav1.CellClass, cell string, wanted reservation) error {
	cells, err := index.Cells(ctx, t.cache, class.Name)
	if err != nil {
		return err
	}
	others := t.otherPrices(cell, cells, func(r reservation) bool { return r.class == class.Name })
	if err := checkClassLimits(class, others, wanted.price); err != nil {
		return err
	}
	t.reserved[cell] = wanted
	return nil
}

// otherPrices returns the prices of the Cells and of the chosen reservations, leaving out the named Cell.
func (t *Tracker) otherPrices(cell string, cells []infrav1.Cell, choose func(reservation) bool) map[string]cellcost.Price {
	others := prices(cells)
	for name, r := range t.reserved {
		if choose(r) {
			others[name] = max(others[name], r.price)
		}
	}
	delete(others, cell)
	return others
}

func checkClassLimits(class *infrav1.CellClass, others map[string]cellcost.Price, price cellcost.Price) error {
	limits := class.Spec.Limits
	if limits.Cells != nil && len(others) >= int(*limits.Cells) {
		return ExceededError(fmt.Sprintf("CellClass %q is at its limit of %d cells", class.Name, *limits.Cells))
	}
	if limits.HourlyCost == "" {
		return nil
	}
	limit, err := cellcost.ParsePrice(limits.HourlyCost)
	if err == nil && sum(others)+price > limit {
		return ExceededError(fmt.Sprintf("a VM at $%s an hour would take CellClass %q past its limit of $%s", price.Dollars(), class.Name, limit.Dollars()))
	}
	return err
}

// checkTenantBudget checks the tenant's hourly cost, over its cells of every class.
func (t *Tracker) checkTenantBudget(ctx context.Context, cell string, wanted reservation) error {
	tenant, err := index.Cluster(ctx, t.cache, wanted.tenant)
	if tenant == nil {
		return err
	}
	var profile infrav1.TenantProfile
	if err := t.cache.Get(ctx, client.ObjectKey{Name: tenant.Spec.Profile}, &profile); apierrors.IsNotFound(err) {
		return ExceededError(fmt.Sprintf("the tenant's budget is not known, as there is no TenantProfile %q", tenant.Spec.Profile))
	} else if err != nil || profile.Spec.Placement.Cells.HourlyCost == "" {
		return err
	}
	limit, err := cellcost.ParsePrice(profile.Spec.Placement.Cells.HourlyCost)
	if err != nil {
		return err
	}
	cells, err := index.TenantCells(ctx, t.cache, wanted.tenant)
	if used := sum(t.otherPrices(cell, cells, func(r reservation) bool { return r.tenant == wanted.tenant })); used+wanted.price > limit {
		return ExceededError(fmt.Sprintf("a VM at $%s an hour would take the tenant past its budget of $%s an hour, of which its cells use $%s (placement.cells.hourlyCost of TenantProfile %q)",
			wanted.price.Dollars(), limit.Dollars(), used.Dollars(), profile.Name))
	}
	return err
}

// Release ends a reservation, if there is one.
func (t *Tracker) Release(cell string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.reserved, cell)
	delete(t.waiting, cell)
}

// Usage returns how many of the Cells may have a VM, and their hourly cost.
func Usage(cells []infrav1.Cell) (count int, hourly cellcost.Price) {
	launched := prices(cells)
	return len(launched), sum(launched)
}

// prices returns the price of each Cell that may have a VM.
func prices(cells []infrav1.Cell) map[string]cellcost.Price {
	all := make(map[string]cellcost.Price, len(cells))
	for i := range cells {
		if cell := &cells[i]; cell.Status.Launch != nil && !HandedOver(cell) {
			all[cell.Name] = cellcost.PriceOf(cell)
		}
	}
	return all
}

// HandedOver reports whether a warm Cell's VM counts for the Cell that claimed it.
func HandedOver(cell *infrav1.Cell) bool {
	return cell.Status.ClaimedBy != "" && cell.DeletionTimestamp == nil
}

func sum(prices map[string]cellcost.Price) (total cellcost.Price) {
	for _, price := range prices {
		total += price
	}
	return total
}
