package podtranslate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

// defaultResources gives a new copy the profile's requests and limits, where its original states none.
func defaultResources(p policy.Policy, spec *corev1.PodSpec) {
	var containers []*corev1.ResourceRequirements
	for c := range podspec.Containers(spec) {
		if c.Name != mapping.HelperContainer {
			containers = append(containers, &c.Resources)
		}
	}
	whole := spec.Resources
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		requests := func(r *corev1.ResourceRequirements) bool { return hasAmount(r.Requests, name) }
		// A pod that requests any of the resource counts already, and runs as it was written.
		counted := slices.ContainsFunc(containers, requests)
		// Pod-level resources, which cannot have storage, take the place of the containers'.
		if whole != nil && len(whole.Requests)+len(whole.Limits) > 0 && name != corev1.ResourceEphemeralStorage {
			if !counted && !requests(whole) {
				defaultRequest(p, whole, name)
			}
			continue
		}
		for _, container := range containers {
			if !counted {
				defaultRequest(p, container, name)
			}
			defaultLimit(p, container, name)
		}
	}
}

func defaultRequest(p policy.Policy, r *corev1.ResourceRequirements, name corev1.ResourceName) {
	request, ok := p.DefaultRequest(name)
	if !ok {
		return
	}
	if limit, limited := r.Limits[name]; limited && limit.Cmp(request) < 0 {
		request = limit
	}
	setAmount(&r.Requests, name, request)
}

func defaultLimit(p policy.Policy, r *corev1.ResourceRequirements, name corev1.ResourceName) {
	limit, ok := p.DefaultLimit(name)
	if !ok || hasAmount(r.Limits, name) {
		return
	}
	if _, stated := r.Requests[name]; !stated {
		// The super cluster would take the limit for the request, after the quota has been checked.
		setAmount(&r.Requests, name, limit)
		defaultRequest(p, r, name)
	}
	setAmount(&r.Limits, name, slices.MaxFunc([]resource.Quantity{limit, r.Requests[name]}, func(a, b resource.Quantity) int { return a.Cmp(b) }))
}

func hasAmount(list corev1.ResourceList, name corev1.ResourceName) bool {
	amount := list[name]
	return !amount.IsZero()
}

func setAmount(list *corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) {
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	(*list)[name] = amount
}
