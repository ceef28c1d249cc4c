package facade

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
)

// GPU is the resource that a pod asks for GPUs by.
const GPU corev1.ResourceName = "nvidia.com/gpu"

// storeNode stores the Node, with its allocatable resources raised to the pod's requests. The VM was chosen for this
// pod, and a kubelet that measured slightly less would fail the pod permanently.
func (f *Facade) storeNode(nodes *table, o object) {
	node := o.(*corev1.Node)
	allocatable := node.Status.Allocatable
	wanted := f.warmAllocatable
	if pod := f.pod.Load(); pod != nil {
		wanted = resource.PodRequests(pod, resource.PodResourcesOptions{})
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		if has, ok := allocatable[name]; ok && has.Cmp(wanted[name]) < 0 {
			allocatable[name] = wanted[name]
		}
	}
	nodes.put(node)
	if gpus := allocatable[GPU]; measured(node) && gpus.Value() >= f.gpus {
		f.admitting.open()
	}
}

// measured reports whether the kubelet has measured the VM's resources. It measures the disk last, which can be seconds
// before it reports Ready.
func measured(node *corev1.Node) bool {
	_, disk := node.Status.Allocatable[corev1.ResourceEphemeralStorage]
	return disk || slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
