package node

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// trim removes what changes without meaning anything, or tells of the neighbours: heartbeat times, images and volumes.
func trim(status *corev1.NodeStatus) {
	status.Images, status.VolumesInUse, status.VolumesAttached, status.Config = nil, nil, nil, nil
	for i, condition := range status.Conditions {
		status.Conditions[i].LastHeartbeatTime = condition.LastTransitionTime
	}
}

// withStatus returns the view with the super node's status.
func (a Agent) withStatus(view, source *corev1.Node) *corev1.Node {
	changed := view.DeepCopy()
	status := source.Status.DeepCopy()
	trim(status)
	status.Addresses = append(
		slices.DeleteFunc(status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalDNS }),
		corev1.NodeAddress{Type: corev1.NodeInternalDNS, Address: a.Host},
	)
	status.DaemonEndpoints.KubeletEndpoint.Port = a.Port

	var record []string
	for name := range status.Capacity {
		record = append(record, string(name))
	}
	slices.Sort(record)
	changed.Annotations[keys.Resources] = strings.Join(record, ",")
	// Extended resources that the tenant advertises become allocatable, as a kubelet would make them.
	recorded := list(view, keys.Resources)
	for name, amount := range view.Status.Capacity {
		if !slices.Contains(recorded, string(name)) && !slices.Contains(record, string(name)) {
			status.Capacity, status.Allocatable = with(status.Capacity, name, amount), with(status.Allocatable, name, amount)
		}
	}
	changed.Status = *status
	return changed
}

func with(resources corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) corev1.ResourceList {
	if resources == nil {
		resources = corev1.ResourceList{}
	}
	resources[name] = amount
	return resources
}

// essentials is the part of a status that every version accepts.
func essentials(status corev1.NodeStatus) corev1.NodeStatus {
	status.NodeInfo.Swap = nil
	return corev1.NodeStatus{
		Capacity: status.Capacity, Allocatable: status.Allocatable, Conditions: status.Conditions,
		Addresses: status.Addresses, DaemonEndpoints: status.DaemonEndpoints, NodeInfo: status.NodeInfo,
	}
}
