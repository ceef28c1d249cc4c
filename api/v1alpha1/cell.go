package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// CellSpec names the pod that a cell serves.
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a cell serves one pod in its life"
// +kubebuilder:validation:XValidation:rule="has(self.pod) != has(self.warm)",message="must have either pod or warm"
type CellSpec struct {
	// class is the CellClass.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Class string `json:"class"`

	// pod is the pod in the super cluster.
	// +optional
	Pod CellPod `json:"pod,omitempty,omitzero"`

	// warm takes the place of pod in a Cell of a class's pool. Its VM goes to the Cell of the pod that claims it.
	// +optional
	Warm *WarmShape `json:"warm,omitempty"`

	// tenantID is the id of the pod's tenant. The super cluster's own pods have none.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	TenantID string `json:"tenantID,omitempty"`

	// tenant is the NAMESPACE/NAME of that tenant's NestedCluster.
	// +optional
	// +kubebuilder:validation:MaxLength=317
	Tenant string `json:"tenant,omitempty"`
}

// CellPod names a pod.
type CellPod struct {
	// namespace is the pod's.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`

	// name is the pod's.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// uid is the pod's.
	// +required
	UID types.UID `json:"uid"`
}

// CellState sums up a cell for people.
// +kubebuilder:validation:Enum=Pending;Launching;Booting;Warm;Running;Unreachable;Terminating
type CellState string

// The states of a cell.
const (
	// CellPending has no VM, and none is on its way.
	CellPending CellState = "Pending"
	// CellLaunching may have a VM: the cloud was asked for one, and has not said.
	CellLaunching CellState = "Launching"
	// CellBooting has a VM that has yet to call the node.
	CellBooting CellState = "Booting"
	// CellWarm has a VM that is ready for a pod.
	CellWarm CellState = "Warm"
	// CellRunning was given its pod.
	CellRunning CellState = "Running"
	// CellUnreachable has lost its connection to the node. Its pod may well be running.
	CellUnreachable CellState = "Unreachable"
	// CellTerminating waits for the cloud to confirm that the VM is gone.
	CellTerminating CellState = "Terminating"
)

// Market is how a VM is paid for.
// +kubebuilder:validation:Enum=on-demand;spot
type Market string

// The markets.
const (
	OnDemand Market = "on-demand"
	Spot     Market = "spot"
)

// CellStatus is all that the node remembers of a VM.
type CellStatus struct {
	// state sums up the rest.
	// +optional
	State CellState `json:"state,omitempty"`

	// attempts counts the launches that were tried.
	// +optional
	Attempts int32 `json:"attempts,omitempty"`

	// launch is stored before the cloud is called, and stays unless the cloud is known to have made no VM for it.
	// +optional
	Launch *CellLaunch `json:"launch,omitempty"`

	// instance is the VM, as the cloud describes it.
	// +optional
	Instance *CellInstance `json:"instance,omitempty"`

	// agentKey is the digest of the public key that the VM enrolled with. No other is accepted afterwards.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	AgentKey string `json:"agentKey,omitempty"`

	// warmCell is the Cell that had the VM before, if it came from a pool. The VM still calls by that name.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	WarmCell string `json:"warmCell,omitempty"`

	// claimedBy is the Cell that is taking a warm VM.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ClaimedBy string `json:"claimedBy,omitempty"`

	// message says why a pool's Cell is not warm. That of a pod's is on the pod.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`

	// reclaimTime is when the cloud will take a spot VM back.
	// +optional
	ReclaimTime *metav1.Time `json:"reclaimTime,omitempty"`

	// cost is the launch's price for the VM's time. It lags by up to 15 minutes, and is whole once there is an endTime.
	// +optional
	Cost Dollars `json:"cost,omitempty"`

	// endTime is when the VM was known to be gone.
	// +optional
	EndTime *metav1.Time `json:"endTime,omitempty"`
}

// CellLaunch is one request for a VM.
type CellLaunch struct {
	// token makes the request safe to repeat, and tags the VM.
	// +required
	// +kubebuilder:validation:MaxLength=64
	Token string `json:"token"`

	// time is when the request was first made, or when the warm VM was claimed.
	// +required
	Time metav1.Time `json:"time"`

	// type is the machine type.
	// +required
	// +kubebuilder:validation:MaxLength=64
	Type string `json:"type"`

	// architecture is the type's.
	// +required
	Architecture Architecture `json:"architecture"`

	// size is the type's.
	// +optional
	Size CellSize `json:"size,omitempty,omitzero"`

	// zone is the availability zone.
	// +required
	// +kubebuilder:validation:MaxLength=64
	Zone string `json:"zone"`

	// subnet is the subnet in that zone.
	// +required
	// +kubebuilder:validation:MaxLength=256
	Subnet string `json:"subnet"`

	// market is how the VM is paid for.
	// +required
	Market Market `json:"market"`

	// price is what the VM costs for an hour.
	// +required
	Price Dollars `json:"price"`

	// priceEstimated says that the cloud gave no price, so that it was reckoned from the type's size.
	// +optional
	PriceEstimated bool `json:"priceEstimated,omitempty"`

	// tunnel says that the node dials the VM, and carries its Service traffic.
	// +optional
	Tunnel bool `json:"tunnel,omitempty"`

	// diskGiB is the least size of the disk.
	// +required
	DiskGiB int32 `json:"diskGiB"`
}

// CellInstance is a VM.
type CellInstance struct {
	// id is the cloud's.
	// +required
	// +kubebuilder:validation:MaxLength=256
	ID string `json:"id"`

	// providerID is the VM's name as a Node would have it.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	ProviderID string `json:"providerID,omitempty"`

	// region is the VM's.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Region string `json:"region,omitempty"`

	// hostIP is the VM's own private address.
	// +optional
	// +kubebuilder:validation:MaxLength=45
	HostIP string `json:"hostIP,omitempty"`

	// podIP is the VM's second private address, which the pod has.
	// +optional
	// +kubebuilder:validation:MaxLength=45
	PodIP string `json:"podIP,omitempty"`

	// publicIP is the VM's public address, if its class gives one.
	// +optional
	// +kubebuilder:validation:MaxLength=45
	PublicIP string `json:"publicIP,omitempty"`

	// peers is the range of the other cells, if the cloud's firewall knows a tenant's VM only by its hostIP. The pod
	// calls them from that address.
	// +optional
	// +kubebuilder:validation:MaxLength=49
	Peers string `json:"peers,omitempty"`
}

// Cell is the record of one pod's VM, and has that pod's UID for a name, or of a warm VM. The cell node makes it.
// Deleting it ends the VM.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=cluster-api,shortName=ncell
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:printcolumn:name="Pod",type=string,JSONPath=`.spec.pod.name`
// +kubebuilder:printcolumn:name="Tenant",type=string,JSONPath=`.spec.tenant`
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.status.launch.type`
// +kubebuilder:printcolumn:name="Zone",type=string,JSONPath=`.status.launch.zone`
// +kubebuilder:printcolumn:name="Market",type=string,JSONPath=`.status.launch.market`
// +kubebuilder:printcolumn:name="Price",type=string,JSONPath=`.status.launch.price`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Cost",type=string,JSONPath=`.status.cost`,priority=1
// +kubebuilder:printcolumn:name="Namespace",type=string,JSONPath=`.spec.pod.namespace`,priority=1
// +kubebuilder:printcolumn:name="Class",type=string,JSONPath=`.spec.class`,priority=1
// +kubebuilder:printcolumn:name="Instance",type=string,JSONPath=`.status.instance.id`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`,priority=1
type Cell struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec CellSpec `json:"spec"`
	// +optional
	Status CellStatus `json:"status,omitempty,omitzero"`
}

// Tunnelled reports whether the Cell has a launch with a tunnel.
func (c *Cell) Tunnelled() bool { return c.Status.Launch != nil && c.Status.Launch.Tunnel }

// CellList is a list of Cells.
// +kubebuilder:object:root=true
type CellList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Cell `json:"items"`
}
