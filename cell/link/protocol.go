// Package link is the connection between a cell's agent and the cell node, and the protocol on it.
//
// A cell can read nothing but its own pod. The cell node works out which objects the pod needs, called the cell's view,
// and pushes them. The agent serves them to the kubelet as the Kubernetes API. Bodies are JSON, and an error is a
// metav1.Status.
package link

import (
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// The paths that the cell node serves to a cell.
const (
	// PodPath takes GET, and DELETE once the containers of a deleted pod have stopped. Both return the Pod.
	PodPath = "/pod"
	// StatusPath takes PATCH with the kubelet's strategic merge patch, and returns the Pod.
	StatusPath = "/pod/status"
	// TokenPath takes POST with a TokenRequest for the pod's ServiceAccount, and returns it filled in.
	TokenPath = "/token"
	// EventPath takes POST with a core Event about the pod, and returns it. One of the same name is replaced.
	EventPath = "/event"
	// ReportPath takes POST with a Report.
	ReportPath = "/report"
)

// The paths that a cell serves to the cell node.
const (
	// ViewPath takes PUT with an Update. The node sends one at a time.
	ViewPath = "/view"
	// KubeletPath is followed by a path of the kubelet's API. Connections may be upgraded.
	KubeletPath = "/kubelet"
)

// Hello is the first message from a cell.
type Hello struct {
	Cell string `json:"cell"`
	// Proof is the VM's identity, signed by its cloud. It enrols the key of the cell's certificate, and is ignored once
	// a key is enrolled.
	Proof []byte `json:"proof,omitempty"`
}

// Welcome answers a Hello with what the agent needs to start the kubelet.
type Welcome struct {
	NodeName string               `json:"nodeName"`
	Instance infrav1.CellInstance `json:"instance"`
	Type     string               `json:"type"`
	Zone     string               `json:"zone"`
	// Public is true if the VM has a public address, which the cloud may not have reported yet.
	Public bool `json:"public,omitempty"`
	// Blocked are the endpoints in the super cluster that the pod must not reach. 0.0.0.0 stands for every private
	// address.
	Blocked []netip.AddrPort `json:"closed,omitempty"`
	// GPUs is how many the pod needs. The kubelet must not see the pod before it knows of them.
	GPUs int64 `json:"gpus,omitempty"`
	// ClusterDNS and ClusterDomain serve the super cluster's own pods. A tenant's pod names its resolver itself.
	ClusterDNS    []string               `json:"clusterDNS,omitempty"`
	ClusterDomain string                 `json:"clusterDomain,omitempty"`
	PauseImage    string                 `json:"pauseImage"`
	Registries    []infrav1.CellRegistry `json:"registries,omitempty"`
	// Warm is set while the cell has no pod. When it gets one, the cell node closes the link, and the next Welcome is
	// for the pod.
	Warm *Warm `json:"warm,omitempty"`
}

// Warm tells a cell what to prepare for its future pod.
type Warm struct {
	Images []string `json:"images,omitempty"`
	// Allocatable is the most that the pod will request.
	Allocatable corev1.ResourceList `json:"room"`
}

// Update changes a cell's view. The objects replace those of the same names.
type Update struct {
	// Whole is true if the Update has the whole view, so that any other object is gone. The first Update of a
	// connection is whole, and has the pod.
	Whole bool `json:"whole,omitempty"`
	// Pod is nil if it has not changed. It is never removed: the VM is terminated instead.
	Pod *corev1.Pod `json:"pod,omitempty"`
	// ServiceAccounts has the pod's ServiceAccount, with only its name and UID.
	ServiceAccounts []corev1.ServiceAccount     `json:"serviceAccounts,omitempty"`
	Secrets         []corev1.Secret             `json:"secrets,omitempty"`
	ConfigMaps      []corev1.ConfigMap          `json:"configMaps,omitempty"`
	Services        []corev1.Service            `json:"services,omitempty"`
	EndpointSlices  []discoveryv1.EndpointSlice `json:"endpointSlices,omitempty"`
	Gone            []Ref                       `json:"gone,omitempty"`
}

// Ref names an object of a view.
type Ref struct {
	// Resource is the plural in the object's URL, such as "configmaps".
	Resource  string `json:"resource"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Report is the agent's status. The agent resends it until the cell node accepts it.
type Report struct {
	// ReclaimTime is when the cloud will take the VM back.
	ReclaimTime time.Time `json:"reclaimTime,omitzero"`
	// Denied counts the requests that the agent answered with 403 since its last Report.
	Denied int64 `json:"denied,omitempty"`
	// Warm says that a cell with no pod is ready for one, and Problem why it is not.
	Warm    bool   `json:"warm,omitempty"`
	Problem string `json:"problem,omitempty"`
}
