package v1alpha1

// WarmPool is a number of VMs that wait for pods.
type WarmPool struct {
	// count is how many wait, as far as the class's limits allow.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	Count int32 `json:"count"`

	WarmShape `json:",inline"`
}

// WarmShape describes a VM that waits for a pod.
type WarmShape struct {
	// type is the machine type.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Type string `json:"type"`

	// spot chooses the market. Absent, the class does.
	// +optional
	Spot *bool `json:"spot,omitempty"`

	// diskGiB is the size of the disk. Absent, it is the class's.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=16384
	DiskGiB int32 `json:"diskGiB,omitempty"`

	// images are pulled, with no credentials, before the VM counts as warm.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=512
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_.:/@]*$`
	Images []string `json:"images,omitempty"`
}

// CellSize is what a machine type has.
type CellSize struct {
	// cpus counts vCPUs.
	// +required
	CPUs int64 `json:"cpus"`

	// memoryMiB is the nominal memory.
	// +required
	MemoryMiB int64 `json:"memoryMiB"`

	// gpus counts NVIDIA's.
	// +optional
	GPUs int64 `json:"gpus,omitempty"`
}
