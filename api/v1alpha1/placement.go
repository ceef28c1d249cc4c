package v1alpha1

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// Placement is where a pod runs. A pod or its namespace chooses with the annotation nested.cluster.x-k8s.io/placement.
// +kubebuilder:validation:Enum=super;cell;burst
type Placement string

// The placements.
const (
	// PlaceSuper runs the pod on the pool's nodes.
	PlaceSuper Placement = "super"
	// PlaceCell runs the pod in a VM of its own.
	PlaceCell Placement = "cell"
	// PlaceBurst runs the pod in a VM of its own only when the pool has no room.
	PlaceBurst Placement = "burst"
)

// PlacementPolicy says where a tenant's pods may run.
type PlacementPolicy struct {
	// default is the placement of a pod that chooses none, and is always allowed. Absent, it is super.
	// +optional
	Default Placement `json:"default,omitempty"`

	// allowed are the other placements that a pod may choose.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	Allowed []Placement `json:"allowed,omitempty"`

	// burstAfterSeconds is how long a burst pod waits for room in the pool. Absent, it is 30.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=86400
	BurstAfterSeconds *int32 `json:"burstAfterSeconds,omitempty"`

	// cells says what a pod may ask of its VM.
	// +optional
	Cells CellPolicy `json:"cells,omitempty,omitzero"`

	// targets says in which other super clusters a pod may run.
	// +optional
	Targets TargetPolicy `json:"targets,omitempty,omitzero"`
}

// PlaceTargetPrefix goes before a Target's name in the placement of a pod that is to run there.
const PlaceTargetPrefix = "target/"

// TargetOrder is how a cluster is chosen for a pod that names none.
// +kubebuilder:validation:Enum=Fill;Spread
type TargetOrder string

// The orders.
const (
	// FillTargets takes the first cluster with room, beginning with this one.
	FillTargets TargetOrder = "Fill"
	// SpreadTargets takes the cluster that has the fewest pods of the same workload.
	SpreadTargets TargetOrder = "Spread"
)

// TargetPolicy says in which other super clusters a tenant's pods may run.
type TargetPolicy struct {
	// names are the Targets that may be used, in the order in which they are filled. One * in each may stand for any text.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=41
	// +kubebuilder:validation:items:Pattern=`^[^*]*\*?[^*]*$`
	Names []string `json:"names,omitempty"`

	// selector holds labels that they must have too.
	// +optional
	// +kubebuilder:validation:MaxProperties=16
	Selector map[string]string `json:"selector,omitempty"`

	// policy places a pod that names no cluster. Fill, the default, takes the first with room, beginning with this one.
	// Spread takes the one with the fewest pods of the same workload.
	// +optional
	Policy TargetOrder `json:"policy,omitempty"`

	// moveAfterSeconds is how long a pod stays unschedulable in one cluster before it tries the next. Absent, it is 10.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=86400
	MoveAfterSeconds int32 `json:"moveAfterSeconds,omitempty"`
}

// Rank returns a Target's place in the order, or -1 if it is not allowed.
func (p TargetPolicy) Rank(name string, has map[string]string) int {
	if !labels.SelectorFromValidatedSet(p.Selector).Matches(labels.Set(has)) {
		return -1
	}
	return slices.IndexFunc(p.Names, func(pattern string) bool { return Patterns{pattern}.Match(name) })
}

// CellPolicy says what a pod may ask of its VM.
type CellPolicy struct {
	// defaultClass is the CellClass of a pod that names none, and is always allowed. Absent, it is "default".
	// +optional
	// +kubebuilder:validation:MaxLength=63
	DefaultClass string `json:"defaultClass,omitempty"`

	// classes are the other CellClasses that a pod may name.
	// +optional
	Classes Patterns `json:"classes,omitempty"`

	// types are the machine types that a pod may name. The class says which it may get without naming one.
	// +optional
	Types Patterns `json:"types,omitempty"`

	// chooseSpot lets a pod ask for a spot VM, or for none, against its class's default.
	// +optional
	ChooseSpot bool `json:"chooseSpot,omitempty"`

	// maxDiskGiB is the most disk that a pod may ask for, by annotation or as ephemeral storage. Absent, it is 100.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=16384
	MaxDiskGiB int32 `json:"maxDiskGiB,omitempty"`

	// hourlyCost is the most that the prices of one tenant's VMs may add up to, in all classes. A pod that would pass
	// it waits. Absent, there is no such limit.
	// +optional
	HourlyCost Dollars `json:"hourlyCost,omitempty"`
}
