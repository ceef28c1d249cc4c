// Package quota counts what each tenant has in the super cluster, over all its namespaces. A ResourceQuota cannot, as it
// covers one namespace and a tenant makes as many as it likes.
package quota

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	podresource "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

// Resources that a ResourceQuota does not know.
const (
	Bytes corev1.ResourceName = "bytes"
	Cells corev1.ResourceName = "cells"
)

// boundless is the cost of what has no limit, or an absurd one. Thousands of it still add up.
const boundless = 1 << 50

// Amounts counts CPU in thousandths, and all else in its own unit.
type Amounts map[corev1.ResourceName]int64

func (a Amounts) add(other Amounts, sign int64) {
	for name, amount := range other {
		if a[name] += sign * amount; a[name] == 0 {
			delete(a, name)
		}
	}
}

func scale(name corev1.ResourceName) resource.Scale {
	if name == corev1.ResourceRequestsCPU || name == corev1.ResourceLimitsCPU {
		return resource.Milli
	}
	return 0
}

func amountOf(name corev1.ResourceName, q resource.Quantity) int64 {
	if !(q.AsApproximateFloat64() < boundless) {
		return boundless
	}
	return min(q.ScaledValue(scale(name)), boundless)
}

// Cost returns what a super object counts for. What the syncer adds beside a tenant's objects counts only as bytes.
func Cost(groupResource schema.GroupResource, obj client.Object) Amounts {
	if obj == nil {
		return nil
	}
	if volume, ok := obj.(*corev1.PersistentVolume); ok {
		return volumeCost(volume)
	}
	cost := Amounts{Bytes: Size(obj)}
	// The slices that the super cluster makes from selectors are no copies, and cost as much.
	if slice, ok := obj.(*discoveryv1.EndpointSlice); ok {
		cost.addSlice(slice)
	}
	_, isCopy := obj.GetAnnotations()[keys.UID]
	if _, isNamespace := obj.(*corev1.Namespace); !isCopy && !isNamespace {
		return cost
	}
	cost[corev1.ResourceName("count/"+groupResource.String())] = 1
	switch o := obj.(type) {
	case *corev1.Pod:
		cost.addPod(o)
	case *corev1.Service:
		cost.addService(o)
	case *networkingv1.Ingress:
		cost.addIngress(&o.Spec)
	case *networkingv1.NetworkPolicy:
		cost.addNetworkPolicy(&o.Spec)
	case *corev1.PersistentVolumeClaim:
		cost[corev1.ResourceRequestsStorage] = amountOf(corev1.ResourceRequestsStorage, *o.Spec.Resources.Requests.Storage())
		cost.discountVolume(o)
	}
	return cost
}

// claimCount is the resource that bounds a tenant's claims.
const claimCount corev1.ResourceName = "count/persistentvolumeclaims"

// volumeCost has a volume that outlasts its claims count as a claim of its size, whether it has one or not.
func volumeCost(volume *corev1.PersistentVolume) Amounts {
	if volume.Labels[keys.Tenant] == "" {
		return nil
	}
	return Amounts{claimCount: 1, corev1.ResourceRequestsStorage: amountOf(corev1.ResourceRequestsStorage, *volume.Spec.Capacity.Storage())}
}

// discountVolume leaves a claim only what it asks for beyond a volume that is counted itself.
func (a Amounts) discountVolume(claim *corev1.PersistentVolumeClaim) {
	counted, err := resource.ParseQuantity(claim.Annotations[keys.CountedWithVolume])
	if err != nil {
		return
	}
	delete(a, claimCount)
	a[corev1.ResourceRequestsStorage] = max(0, a[corev1.ResourceRequestsStorage]-amountOf(corev1.ResourceRequestsStorage, counted))
}

func (a Amounts) addPod(pod *corev1.Pod) {
	if podspec.Finished(pod) {
		return
	}
	// The status counts too, as a node keeps what a pod had until it has shrunk.
	options := podresource.PodResourcesOptions{UseStatusResources: true}
	for prefix, list := range map[corev1.ResourceName]corev1.ResourceList{
		"requests.": podresource.PodRequests(pod, options), "limits.": podresource.PodLimits(pod, podresource.PodResourcesOptions{}),
	} {
		for name, amount := range list {
			a[prefix+name] = amountOf(prefix+name, amount)
		}
	}
	inCell := metav1.HasAnnotation(pod.ObjectMeta, keys.CellClass) && (pod.Spec.NodeName == names.CellNode ||
		pod.Spec.NodeName == "" && policy.Tolerates(pod.Spec.Tolerations, policy.CellTaint))
	if inCell {
		a[Cells] = 1
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		// A VM is sized, and paid for, by its pod's limits.
		if inCell && a["limits."+name] > a["requests."+name] {
			a["requests."+name] = a["limits."+name]
		}
		if !limited(&pod.Spec, name) {
			a["limits."+name] = boundless
		}
	}
}

func limited(spec *corev1.PodSpec, name corev1.ResourceName) bool {
	unset := func(c corev1.Container) bool { return c.Resources.Limits.Name(name, resource.DecimalSI).IsZero() }
	return spec.Resources != nil && !unset(corev1.Container{Resources: *spec.Resources}) ||
		!slices.ContainsFunc(spec.Containers, unset) && !slices.ContainsFunc(spec.InitContainers, func(c corev1.Container) bool {
			return c.Name != mapping.HelperContainer && unset(c)
		})
}

// Size returns about how many bytes an object has when it is encoded.
func Size(obj client.Object) int64 {
	switch o := obj.(type) {
	case interface{ Size() int }:
		return int64(o.Size())
	case *unstructured.Unstructured:
		return jsonSize(o.Object)
	}
	return 0
}

func jsonSize(value any) int64 {
	size := int64(8)
	switch v := value.(type) {
	case string:
		size += int64(len(v))
	case []any:
		for _, item := range v {
			size += jsonSize(item)
		}
	case map[string]any:
		for key, item := range v {
			size += int64(len(key)) + jsonSize(item)
		}
	}
	return size
}
