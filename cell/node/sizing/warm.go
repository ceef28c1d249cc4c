package sizing

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellrequest"
)

// ForShape returns the request of a warm VM.
func ForShape(shape *infrav1.WarmShape) cellrequest.Request {
	return cellrequest.Request{Type: shape.Type, Spot: shape.Spot, DiskGiB: shape.DiskGiB}
}

// FitsLaunch reports whether the request fits a VM that has already been launched.
func FitsLaunch(r cellrequest.Request, class *infrav1.CellClassSpec, launch *infrav1.CellLaunch) bool {
	_, err := Choices(r, class, []cloud.Offering{offeringOf(launch)})
	return err == nil && max(r.Disk(class), r.StorageGiB) <= launch.DiskGiB
}

// Allocatable returns the most that a pod can request and still fit the launch's VM.
func Allocatable(launch *infrav1.CellLaunch) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(launch.Size.CPUs, resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(podMemory(offeringOf(launch)), resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(int64(launch.DiskGiB)<<30, resource.BinarySI),
	}
}

func offeringOf(launch *infrav1.CellLaunch) cloud.Offering {
	return cloud.Offering{
		Type: launch.Type, Architecture: launch.Architecture, Market: launch.Market,
		CPUs: launch.Size.CPUs, Memory: launch.Size.MemoryMiB << 20, GPUs: launch.Size.GPUs,
	}
}
