package workload

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// size is the default resources of a container. The requests cover a tenant of 1,000 pods, and the limit one at the
// default quota.
type size struct {
	cpu, memory, memoryLimit string
}

// resources returns what a user gave, and the defaults for the rest.
func (s size) resources(requests, limits corev1.ResourceList) corev1.ResourceRequirements {
	all := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for name, request := range map[corev1.ResourceName]string{corev1.ResourceCPU: s.cpu, corev1.ResourceMemory: s.memory} {
		// Kubernetes makes a limit the request.
		if _, limited := limits[name]; !limited {
			all.Requests[name] = resource.MustParse(request)
		}
	}
	maps.Copy(all.Requests, requests)
	all.Limits[corev1.ResourceMemory] = limitAboveRequest(resource.MustParse(s.memoryLimit), *all.Requests.Memory())
	maps.Copy(all.Limits, limits)
	return all
}

// limitAboveRequest raises a memory limit to twice the request.
func limitAboveRequest(limit, request resource.Quantity) resource.Quantity {
	twice := request.DeepCopy()
	twice.Add(request)
	if twice.Cmp(limit) > 0 {
		return twice
	}
	return limit
}

// goMemoryLimit has Go collect garbage before the kernel kills the process. It takes the container's limit in MiB as so
// many MB, which is 95% of it, and so follows a patch or an autoscaler that changes the limit.
func goMemoryLimit() []corev1.EnvVar {
	limit := &corev1.ResourceFieldSelector{Resource: "limits.memory", Divisor: resource.MustParse("1Mi")}
	return []corev1.EnvVar{
		{Name: "MEMORY_LIMIT_MIB", ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: limit}},
		{Name: "GOMEMLIMIT", Value: "$(MEMORY_LIMIT_MIB)000000"},
	}
}
