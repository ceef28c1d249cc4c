package gce

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"google.golang.org/api/compute/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

const (
	// attachedGPU is the one that is added to N1 machines. Such a type is named MACHINE.t4-COUNT.
	attachedGPU    = "nvidia-tesla-t4"
	attachedSuffix = ".t4-"
)

var (
	// attachedCPUs maps a number of attached GPUs to the most vCPUs that a VM with them can have.
	attachedCPUs = map[int64]int64{1: 48, 2: 48, 4: 96}
	// sharedCores has the vCPUs that the shared-core types are billed for.
	sharedCores = map[string]float64{"e2-micro": 0.25, "e2-small": 0.5, "e2-medium": 1}
	// acceleratedSeries matches the types that come with GPUs.
	acceleratedSeries = regexp.MustCompile(`^[ag][2-9]`)
)

// machine is a type in one zone.
type machine struct {
	name, series, zone string
	custom             bool
	architecture       infrav1.Architecture
	cpus, memoryMiB    int64
	gpu                string
	gpus               int64
}

// splitType returns GCE's machine type, and the number of GPUs to attach to it.
func splitType(name string) (string, int64) {
	name, count, _ := strings.Cut(name, attachedSuffix)
	attached, _ := strconv.ParseInt(count, 10, 64)
	return name, attached
}

func (p *provider) machines(ctx context.Context, zone string) (all []machine, _ error) {
	var attachable int64
	err := p.compute.AcceleratorTypes.List(p.spec.Project, zone).Pages(ctx, func(page *compute.AcceleratorTypeList) error {
		for _, a := range page.Items {
			if a.Name == attachedGPU {
				attachable = a.MaximumCardsPerInstance
			}
		}
		return nil
	})
	if err != nil {
		return nil, p.explain(ctx, "acceleratorTypes.list", err)
	}
	err = p.compute.MachineTypes.List(p.spec.Project, zone).Pages(ctx, func(page *compute.MachineTypeList) error {
		for _, t := range page.Items {
			if m, ok := usable(t, zone); ok {
				all = append(append(all, m), withGPUs(m, attachable)...)
			}
		}
		return nil
	})
	return all, p.explain(ctx, "machineTypes.list", err)
}

// usable leaves out what is retired, bare metal, the first shared cores, and what has TPUs or local disks to pay for.
func usable(t *compute.MachineType, zone string) (machine, bool) {
	m := machine{name: t.Name, zone: zone, architecture: "amd64", cpus: t.GuestCpus, memoryMiB: t.MemoryMb}
	m.series, _, _ = strings.Cut(t.Name, "-")
	if t.Architecture == "ARM64" {
		m.architecture = "arm64"
	}
	for _, a := range t.Accelerators {
		m.gpu, m.gpus = a.GuestAcceleratorType, m.gpus+a.GuestAcceleratorCount
	}
	return m, t.Deprecated == nil && !strings.HasSuffix(t.Name, "-metal") && (!t.IsSharedCpu || sharedCores[t.Name] > 0) &&
		(m.gpus == 0 && t.BundledLocalSsds == nil || strings.HasPrefix(m.gpu, "nvidia-"))
}

func withGPUs(m machine, attachable int64) (all []machine) {
	for count, most := range attachedCPUs {
		if m.series == "n1" && count <= attachable && m.cpus <= most && m.memoryMiB <= most*6656 {
			with := m
			with.name, with.gpu, with.gpus = fmt.Sprint(m.name, attachedSuffix, count), attachedGPU, count
			all = append(all, with)
		}
	}
	return all
}
