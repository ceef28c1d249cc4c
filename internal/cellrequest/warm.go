package cellrequest

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
)

// ForShape returns the request of a warm VM.
func ForShape(shape *infrav1.WarmShape) Request {
	return Request{Type: shape.Type, Spot: shape.Spot, DiskGiB: shape.DiskGiB}
}

// Accepts reports whether the VM of a launch that has been made will do.
func (r Request) Accepts(class *infrav1.CellClassSpec, launch *infrav1.CellLaunch) bool {
	_, err := r.Choices(class, []cloud.Offering{offeringOf(launch)})
	return err == nil && max(r.Disk(class), r.StorageGiB) <= launch.DiskGiB
}

// Allocatable returns the most that a pod which accepts the launch's VM can ask for.
func Allocatable(launch *infrav1.CellLaunch) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(launch.Size.CPUs, resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(room(offeringOf(launch)), resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(int64(launch.DiskGiB)*gib, resource.BinarySI),
	}
}

func offeringOf(launch *infrav1.CellLaunch) cloud.Offering {
	return cloud.Offering{
		Type: launch.Type, Architecture: launch.Architecture, Market: launch.Market,
		CPUs: launch.Size.CPUs, Memory: launch.Size.MemoryMiB << 20, GPUs: launch.Size.GPUs,
	}
}
