package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellrequest"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

const (
	defaultBurstSeconds = 30
	defaultMoveSeconds  = 10
	defaultMaxDiskGiB   = 100
)

var (
	// CellTaint is the cell node's taint.
	CellTaint = corev1.Taint{Key: keys.CellNode, Value: "true", Effect: corev1.TaintEffectNoSchedule}
	// NotCellNode keeps a pod off the cell node, whatever it tolerates.
	NotCellNode = corev1.NodeSelectorRequirement{Key: keys.CellNode, Operator: corev1.NodeSelectorOpDoesNotExist}
)

// DefaultPlacement is that of a pod that chooses none.
func (p Policy) DefaultPlacement() infrav1.Placement {
	return cmp.Or(p.Placement.Default, infrav1.PlaceSuper)
}

// Allows reports whether a pod may have the placement.
func (p Policy) Allows(placement infrav1.Placement) bool {
	return placement == p.DefaultPlacement() || slices.Contains(p.Placement.Allowed, placement)
}

// CellsOnly reports whether every pod of the tenant's runs in a cell. The cell node is then the tenant's whole pool.
func (p Policy) CellsOnly() bool {
	return !p.Allows(infrav1.PlaceSuper) && !p.Allows(infrav1.PlaceBurst)
}

// BurstAfter is how long a burst pod waits for room.
func (p Policy) BurstAfter() time.Duration {
	return time.Duration(ptr.Deref(p.Placement.BurstAfterSeconds, defaultBurstSeconds)) * time.Second
}

// AllowsTarget reports whether pods may run in the target with that name and those labels.
func (p Policy) AllowsTarget(name string, labels map[string]string) bool {
	return !p.CellsOnly() && p.Placement.Targets.Rank(name, labels) >= 0
}

// MoveAfter is how long a pod waits for room in one cluster before it tries the next.
func (p Policy) MoveAfter() time.Duration {
	return time.Duration(cmp.Or(p.Placement.Targets.MoveAfterSeconds, defaultMoveSeconds)) * time.Second
}

// ChoosePlacement returns the placement that an annotation's value stands for. A target's nodes count as super; whether
// the target is allowed is for the caller to know.
func (p Policy) ChoosePlacement(value string) (infrav1.Placement, error) {
	const field = "annotation " + keys.Placement
	if target, _ := targetcluster.ParsePlacement(value); len(validation.IsDNS1123Label(target)) == 0 {
		if p.CellsOnly() {
			return "", p.Forbid(field, "the placement "+strconv.Quote(value))
		}
		return infrav1.PlaceSuper, nil
	}
	placement := cmp.Or(infrav1.Placement(value), p.DefaultPlacement())
	if !slices.Contains([]infrav1.Placement{infrav1.PlaceSuper, infrav1.PlaceCell, infrav1.PlaceBurst}, placement) {
		return "", Refuse("%s: %.80q is not super, cell, burst or target/NAME", field, value)
	}
	if !p.Allows(placement) {
		return "", p.Forbid(field, "the placement "+strconv.Quote(value))
	}
	return placement, nil
}

// DefaultCellClass is the class of a pod that names none.
func (p Policy) DefaultCellClass() string {
	return cmp.Or(p.Placement.Cells.DefaultClass, infrav1.DefaultCellClass)
}

// CheckCell refuses a VM that the profile does not let a pod ask for.
func (p Policy) CheckCell(asked cellrequest.Request) error {
	cells := p.Placement.Cells
	limit := cmp.Or(cells.MaxDiskGiB, defaultMaxDiskGiB)
	switch {
	case asked.Class != p.DefaultCellClass() && !cells.Classes.Match(asked.Class):
		return p.Forbid("annotation "+keys.CellClass, "the class "+strconv.Quote(asked.Class))
	case asked.Type != "" && !cells.Types.Match(asked.Type):
		return p.Forbid("annotation "+keys.CellType, "the type "+strconv.Quote(asked.Type))
	case asked.Spot != nil && !cells.ChooseSpot:
		return p.Forbid("annotation "+keys.CellSpot, "a pod to choose its market")
	case asked.DiskGiB > limit:
		return p.Forbid("annotation "+keys.CellDisk, fmt.Sprintf("more than %dGi", limit))
	case asked.StorageGiB > limit:
		return p.Forbid("resources", fmt.Sprintf("more than %dGi of ephemeral storage in a cell", limit))
	}
	return nil
}
