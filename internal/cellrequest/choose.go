package cellrequest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
)

// systemMemory is what the guest, the agent, containerd and the kubelet use.
const systemMemory = 256 << 20

// room is the memory that a VM has for its pod. A guest sees about 7.5% less than the type's nominal size.
func room(o cloud.Offering) int64 { return o.Memory/1000*925 - systemMemory }

// Need returns the least machine that has room for the pod.
func (r Request) Need() cloud.Need {
	return cloud.Need{Type: r.Type, CPUs: (r.MilliCPU + 999) / 1000, Memory: (r.Memory + systemMemory + 924) / 925 * 1000}
}

// Choices returns the offerings that will do, cheapest first, or an error that says what none has.
func (r Request) Choices(class *infrav1.CellClassSpec, offerings []cloud.Offering) ([]cloud.Offering, error) {
	// A type that is named brings its architecture with it.
	if r.Type == "" {
		r.Architecture = cmp.Or(r.Architecture, class.Images[0].Architecture)
	}
	market := infrav1.OnDemand
	if ptr.Deref(r.Spot, class.Spot) {
		market = infrav1.Spot
	}
	var choices []cloud.Offering
	for _, o := range offerings {
		if _, bootable := Image(class, o.Architecture); bootable && o.Market == market && r.fits(o) {
			choices = append(choices, o)
		}
	}
	if len(choices) == 0 {
		return nil, fmt.Errorf("no %s machine type that the class allows has %s", market, r)
	}
	slices.SortFunc(choices, func(a, b cloud.Offering) int {
		return cmp.Or(cmp.Compare(a.Price, b.Price), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Subnet, b.Subnet), cmp.Compare(a.Zone, b.Zone))
	})
	return choices, nil
}

func (r Request) fits(o cloud.Offering) bool {
	return (r.Type == "" || r.Type == o.Type) && (r.Architecture == "" || r.Architecture == o.Architecture) &&
		r.MilliCPU <= o.CPUs*1000 && r.Memory <= room(o) && r.GPUs <= o.GPUs &&
		// When other types run short, a pod should not end up paying for GPUs that it does not use.
		(o.GPUs == 0 || r.GPUs > 0 || r.Type != "")
}

// String lists what a type must have.
func (r Request) String() string {
	needs := []string{
		"cpu " + resource.NewMilliQuantity(r.MilliCPU, resource.DecimalSI).String(),
		"memory " + resource.NewQuantity(r.Memory, resource.BinarySI).String(),
	}
	if r.GPUs > 0 {
		needs = append(needs, fmt.Sprintf("%s %d", GPU, r.GPUs))
	}
	if r.Architecture != "" {
		needs = append(needs, "architecture "+string(r.Architecture))
	}
	if r.Type != "" {
		needs = append(needs, "the name "+r.Type)
	}
	return strings.Join(needs, ", ")
}

// Image returns the class's image for an architecture.
func Image(class *infrav1.CellClassSpec, architecture infrav1.Architecture) (infrav1.CellImage, bool) {
	for _, image := range class.Images {
		if image.Architecture == architecture {
			return image, true
		}
	}
	return infrav1.CellImage{}, false
}
