package v1alpha1

// GCECells is a place in Google Compute Engine.
// +kubebuilder:validation:XValidation:rule="self.zones.all(z, z.startsWith(self.region + '-'))",message="must be in the region",fieldPath=".zones"
type GCECells struct {
	// project is the id of the project that has the VMs.
	// +required
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[a-z][-a-z0-9.:]*$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change, or running VMs would be lost; make another class"
	Project string `json:"project"`

	// region is the subnetwork's.
	// +required
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^[a-z0-9-]+$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change, or running VMs would be lost; make another class"
	Region string `json:"region"`

	// zones are those of the region that VMs go in.
	// +required
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=40
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9-]+$`
	Zones []string `json:"zones"`

	// subnetwork is the name of the project's subnetwork that VMs go in. Each takes two addresses of its primary range.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z][-a-z0-9]*$`
	Subnetwork string `json:"subnetwork"`

	// serviceAccount is the email address of the VMs' service account. A VM with none could not prove who it is. It
	// needs no role.
	// +required
	// +kubebuilder:validation:MaxLength=254
	// +kubebuilder:validation:Pattern=`^[^\s@]+@[^\s@]+$`
	ServiceAccount string `json:"serviceAccount"`

	// credentialsSecret names a Secret in the provider's namespace with a service account's key as credentials.json.
	// Absent, Application Default Credentials are used.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	CredentialsSecret string `json:"credentialsSecret,omitempty"`

	// endpoint replaces the scheme and host of every Google API that the node calls.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^https?://[^\s]+$`
	Endpoint string `json:"endpoint,omitempty"`

	// endpointCA holds the PEM certificates that the endpoint is verified with. Absent, the system's are used.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	EndpointCA string `json:"endpointCA,omitempty"`

	// networkTags are those that every VM has, beside the one made for its tenant.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	NetworkTags []string `json:"networkTags,omitempty"`

	// metadata is added to each VM's. It is not secret.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:XValidation:rule="!('user-data' in self) && !('user-data-encoding' in self)",message="user-data is the node's to write: use spec.cloudInit"
	Metadata map[string]string `json:"metadata,omitempty"`

	// gvnic gives each VM Google's virtual NIC, which its image must support. Absent, its machine series decides.
	// +optional
	GVNIC bool `json:"gvnic,omitempty"`

	// publicIP gives each VM a public address.
	// +optional
	PublicIP bool `json:"publicIP,omitempty"`

	// diskType is the disk's, such as pd-balanced. Absent, the machine series decides.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z][-a-z0-9]*$`
	DiskType string `json:"diskType,omitempty"`

	// kmsKey is the name of the Cloud KMS key that encrypts the disk. Absent, one of Google's does.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	KMSKey string `json:"kmsKey,omitempty"`
}
