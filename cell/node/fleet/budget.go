package fleet

import (
	"context"
	"fmt"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
)

type reservation struct {
	class string
	price cloud.Price
}

// OverBudget says which of a class's limits a launch would pass.
type OverBudget string

func (o OverBudget) Error() string { return string(o) }

// Reserve counts a Cell's launch against its class's limits until Release, or returns OverBudget.
func (f *Fleet) Reserve(ctx context.Context, class *infrav1.CellClass, cell string, price cloud.Price) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	cells, err := index.Cells(ctx, f.Client, class.Name)
	if err != nil {
		return err
	}
	others := prices(cells)
	for name, r := range f.reserved {
		if r.class == class.Name {
			others[name] = r.price
		}
	}
	delete(others, cell)

	limits := class.Spec.Limits
	if limits.Cells != nil && len(others) >= int(*limits.Cells) {
		return OverBudget(fmt.Sprintf("CellClass %q is at its limit of %d cells", class.Name, *limits.Cells))
	}
	if limits.HourlyCost != "" {
		most, err := cloud.ParsePrice(limits.HourlyCost)
		if err != nil {
			return err
		}
		if sum(others)+price > most {
			return OverBudget(fmt.Sprintf("a VM at $%s an hour would take CellClass %q past its limit of $%s", price.Dollars(), class.Name, most.Dollars()))
		}
	}
	f.reserved[cell] = reservation{class.Name, price}
	return nil
}

// Release ends a reservation, if there is one.
func (f *Fleet) Release(cell string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.reserved, cell)
}

// prices returns the price of each Cell that may have a VM.
func prices(cells []infrav1.Cell) map[string]cloud.Price {
	all := make(map[string]cloud.Price, len(cells))
	for i := range cells {
		if launch := cells[i].Status.Launch; launch != nil {
			all[cells[i].Name], _ = cloud.ParsePrice(launch.Price) // The API server has checked it.
		}
	}
	return all
}

func sum(prices map[string]cloud.Price) (total cloud.Price) {
	for _, price := range prices {
		total += price
	}
	return total
}
