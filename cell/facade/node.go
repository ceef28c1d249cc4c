package facade

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
)

// GPU is the resource that a pod asks for GPUs by.
const GPU corev1.ResourceName = "nvidia.com/gpu"

// makeRoom stores the Node with room for the pod. The VM was chosen for this pod, and a kubelet that counted a little
// less would fail it for good.
func (f *Facade) makeRoom(nodes *table, o object) {
	node := o.(*corev1.Node)
	room := node.Status.Allocatable
	wanted := f.room
	if pod := f.pod.Load(); pod != nil {
		wanted = resource.PodRequests(pod, resource.PodResourcesOptions{})
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		if has, ok := room[name]; ok && has.Cmp(wanted[name]) < 0 {
			room[name] = wanted[name]
		}
	}
	nodes.put(node)
	if gpus := room[GPU]; measured(node) && gpus.Value() >= f.gpus {
		f.admitting.open()
	}
}

// measured reports whether the kubelet has taken stock of the VM. The disk is the last that it learns of, and that can
// be seconds before it calls itself ready.
func measured(node *corev1.Node) bool {
	_, disk := node.Status.Allocatable[corev1.ResourceEphemeralStorage]
	return disk || slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
