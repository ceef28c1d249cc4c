// Package sizing picks the machine types that fit a pod's request. It calls no server.
package sizing

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellrequest"
)

// systemMemory is what the guest, the agent, containerd and the kubelet use.
const systemMemory = 256 << 20

// podMemory is the memory that a VM has for its pod. A guest sees about 7.5% less than the type's nominal size.
func podMemory(o cloud.Offering) int64 { return o.Memory/1000*925 - systemMemory }

// Requirements returns the smallest machine that has room for the pod.
func Requirements(r cellrequest.Request) cloud.Requirements {
	return cloud.Requirements{Type: r.Type, CPUs: (r.MilliCPU + 999) / 1000, Memory: (r.Memory + systemMemory + 924) / 925 * 1000}
}

// Choices returns the offerings that fit the request, cheapest first. If none does, the error says what was needed.
func Choices(r cellrequest.Request, class *infrav1.CellClassSpec, offerings []cloud.Offering) ([]cloud.Offering, error) {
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
		if _, bootable := Image(class, o.Architecture); bootable && o.Market == market && fits(r, o) {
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

func fits(r cellrequest.Request, o cloud.Offering) bool {
	return (r.Type == "" || r.Type == o.Type) && (r.Architecture == "" || r.Architecture == o.Architecture) &&
		r.MilliCPU <= o.CPUs*1000 && r.Memory <= podMemory(o) && r.GPUs <= o.GPUs &&
		// When other types run short, a pod should not end up paying for GPUs that it does not use.
		(o.GPUs == 0 || r.GPUs > 0 || r.Type != "")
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
