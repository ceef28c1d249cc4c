package v1alpha1

import "k8s.io/apimachinery/pkg/types"

// CellCost adds up a tenant's cells that have ended. The cell node writes it.
type CellCost struct {
	// total is what they cost.
	// +required
	Total Dollars `json:"total"`

	// counted has the UIDs of the last Cells that were added, so that none is added twice.
	// +optional
	// +listType=set
	Counted []types.UID `json:"counted,omitempty"`
}
