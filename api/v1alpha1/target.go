package v1alpha1

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A Target's conditions, beside Ready.
const (
	// ReachableCondition says that its API server answers, and accepts the credentials.
	ReachableCondition = "Reachable"
	// DrainedCondition is there while it is drained or deleted, and true once no tenant's pod but a DaemonSet's runs there.
	DrainedCondition = "Drained"
)

// The reasons of a Target's conditions, beside those that it shares with a NestedCluster.
const (
	ReachableReason          = "Reachable"
	UnauthorizedReason       = "Unauthorized"
	ForbiddenReason          = "Forbidden"
	RangesOverlapReason      = "RangesOverlap"
	DuplicateReason          = "Duplicate"
	ExternalIPsRefusedReason = "ExternalIPsRefused"
	DrainingReason           = "Draining"
	DrainedReason            = "Drained"
)

const defaultTargetGraceSeconds = 40

// TargetSpec says how another super cluster is reached.
type TargetSpec struct {
	// kubeconfigSecret names a Secret in the provider's namespace. Its key "value" holds a kubeconfig that embeds a CA, and
	// a token or a client certificate. A change to it is taken up within seconds.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	KubeconfigSecret string `json:"kubeconfigSecret"`

	// routed says that its pods and those of this cluster, and of every other routed target, reach each other under their
	// own addresses. Otherwise a Service there leads only to the pods there, and tenants' API servers must be exposed.
	// +optional
	Routed bool `json:"routed,omitempty"`

	// graceSeconds is how long it may be silent before tenants see its nodes as not ready. Absent, it is 40.
	// +optional
	// +kubebuilder:validation:Minimum=10
	// +kubebuilder:validation:Maximum=86400
	GraceSeconds int32 `json:"graceSeconds,omitempty"`

	// drain keeps new pods away, and evicts those that are there within their disruption budgets.
	// +optional
	Drain bool `json:"drain,omitempty"`
}

// Grace is graceSeconds, or its default.
func (s TargetSpec) Grace() time.Duration {
	return time.Duration(cmp.Or(s.GraceSeconds, defaultTargetGraceSeconds)) * time.Second
}

// TargetStatus is what was last seen of the cluster.
type TargetStatus struct {
	// conditions are Ready, Reachable and Drained.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// observedGeneration is the generation that the conditions are about.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// identity is the UID of its namespace kube-system, from when it was first ready. Nothing is synced with a cluster
	// that has another.
	// +optional
	Identity types.UID `json:"identity,omitempty"`

	// version is its API server's.
	// +optional
	Version string `json:"version,omitempty"`

	// nodes counts those that are ready and not cordoned.
	// +optional
	Nodes int32 `json:"nodes,omitempty"`

	// free is what those nodes can allocate, less what all pods on them request.
	// +optional
	Free corev1.ResourceList `json:"free,omitempty"`

	// pods counts the tenants' unfinished pods there.
	// +optional
	// +kubebuilder:default=0
	Pods int32 `json:"pods,omitempty"`

	// ranges are its addresses, which no isolated tenant may dial.
	// +optional
	Ranges ClusterRanges `json:"ranges,omitempty,omitzero"`
}

// ClusterRanges are a cluster's addresses, as CIDRs.
type ClusterRanges struct {
	// services holds its cluster IPs.
	// +optional
	// +listType=atomic
	Services []string `json:"services,omitempty"`

	// pods are the ranges that its nodes name.
	// +optional
	// +listType=atomic
	Pods []string `json:"pods,omitempty"`

	// hosts holds its nodes and its API server.
	// +optional
	// +listType=atomic
	Hosts []string `json:"hosts,omitempty"`
}

// Target is another super cluster, in which the tenants whose profile allows it may run pods.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=cluster-api,shortName=ntg
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",message="metadata.name must have at most 40 characters and no dot, as it goes before its nodes' names"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name="Pods",type=integer,JSONPath=`.status.pods`
// +kubebuilder:printcolumn:name="Free CPU",type=string,JSONPath=`.status.free.cpu`
// +kubebuilder:printcolumn:name="Free Memory",type=string,JSONPath=`.status.free.memory`
// +kubebuilder:printcolumn:name="Drained",type=string,JSONPath=`.status.conditions[?(@.type=="Drained")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Target struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec TargetSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status TargetStatus `json:"status,omitempty,omitzero"`
}

// GetConditions returns the status's conditions.
func (t *Target) GetConditions() []metav1.Condition { return t.Status.Conditions }

// Draining reports whether pods are to leave it.
func (t *Target) Draining() bool { return t.Spec.Drain || t.DeletionTimestamp != nil }

// TargetList is a list of Targets.
// +kubebuilder:object:root=true
type TargetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Target `json:"items"`
}
