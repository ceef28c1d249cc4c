// Package link is the one connection between a cell and the node, and what is said over it.
//
// The cell cannot ask to read anything but its pod: the node works out what that pod needs, and pushes it. The agent
// serves it to the kubelet as the Kubernetes API. Bodies are JSON, and an error is a metav1.Status.
package link

import (
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// What the node serves to a cell.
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

// What a cell serves to the node.
const (
	// ViewPath takes PUT with an Update. The node sends one at a time.
	ViewPath = "/view"
	// KubeletPath is followed by a path of the kubelet's API. Connections may be upgraded.
	KubeletPath = "/kubelet"
)

// Hello opens a connection.
type Hello struct {
	Cell string `json:"cell"`
	// Proof is the VM's identity. It enrols the key of the cell's certificate, and is not read once one is enrolled.
	Proof []byte `json:"proof,omitempty"`
}

// Welcome answers a Hello with what the agent needs to start the kubelet.
type Welcome struct {
	NodeName string               `json:"nodeName"`
	Instance infrav1.CellInstance `json:"instance"`
	Type     string               `json:"type"`
	Zone     string               `json:"zone"`
	// Public says that the VM has a public address, which the cloud may have yet to name.
	Public bool `json:"public,omitempty"`
	// Closed are the addresses and ports of the super cluster that the pod must not reach. One whose address is 0.0.0.0 is closed
	// at every private one.
	Closed []netip.AddrPort `json:"closed,omitempty"`
	// GPUs is how many the pod needs. The kubelet must not see the pod before it knows of them.
	GPUs int64 `json:"gpus,omitempty"`
	// ClusterDNS and ClusterDomain serve the super cluster's own pods. A tenant's pod names its resolver itself.
	ClusterDNS    []string               `json:"clusterDNS,omitempty"`
	ClusterDomain string                 `json:"clusterDomain,omitempty"`
	PauseImage    string                 `json:"pauseImage"`
	Registries    []infrav1.CellRegistry `json:"registries,omitempty"`
	// Warm says that there is no pod yet. The node ends the link when there is one, and the next Welcome is the pod's.
	Warm *Warm `json:"warm,omitempty"`
}

// Warm is what a cell prepares for a pod that is yet to come.
type Warm struct {
	Images []string `json:"images,omitempty"`
	// Room is the most that the pod will ask for.
	Room corev1.ResourceList `json:"room"`
}

// Update changes a cell's view. The objects replace those of the same names.
type Update struct {
	// Whole says that whatever is not here is gone. The first Update of a connection is whole, and has the pod.
	Whole bool `json:"whole,omitempty"`
	// Pod is nil if it has not changed. It is never taken away: the VM is ended instead.
	Pod *corev1.Pod `json:"pod,omitempty"`
	// ServiceAccounts has the pod's, with no more than its name and UID.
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

// Report is news from the agent. It is sent again until the node has accepted it.
type Report struct {
	// ReclaimTime is when the cloud will take the VM back.
	ReclaimTime time.Time `json:"reclaimTime,omitzero"`
	// Denied counts the requests that the agent answered with 403 since its last Report.
	Denied int64 `json:"denied,omitempty"`
	// Warm says that a cell with no pod is ready for one, and Problem why it is not.
	Warm    bool   `json:"warm,omitempty"`
	Problem string `json:"problem,omitempty"`
}
