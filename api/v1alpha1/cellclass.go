package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DefaultCellClass is the class of a pod that names none.
const DefaultCellClass = "default"

// CellClassSpec says where and how VMs are launched. A change affects only the VMs launched after it, and
// replaces the warm ones.
// +kubebuilder:validation:XValidation:rule="has(self.aws) != has(self.gce)",message="must name a cloud: set aws or gce"
// +kubebuilder:validation:XValidation:rule="has(self.aws) == has(oldSelf.aws)",message="the cloud cannot change, or running VMs would be lost; make another class"
// +kubebuilder:validation:XValidation:rule="has(self.nodeAddress) != (has(self.tunnel) && self.tunnel)",message="must have either nodeAddress or tunnel: true"
type CellClassSpec struct {
	// aws launches the VMs in EC2.
	// +optional
	AWS *AWSCells `json:"aws,omitempty"`

	// gce launches the VMs in Google Compute Engine.
	// +optional
	GCE *GCECells `json:"gce,omitempty"`

	// nodeAddress is the HOST:PORT at which a VM reaches the cell node. It must outlast the VMs, so give that of a Service of
	// your own, as an upgrade with clusterctl makes the provider's Services anew. A class with a tunnel has none.
	// +optional
	// +kubebuilder:validation:MaxLength=260
	// +kubebuilder:validation:Pattern=`^([A-Za-z0-9.-]+|\[[0-9a-fA-F:]+\]):[0-9]{1,5}$`
	NodeAddress string `json:"nodeAddress,omitempty"`

	// tunnel is for a cluster that the VMs have no route to. The node dials each VM, at its public address if it has
	// one, and Service traffic goes both ways through that connection.
	// +optional
	Tunnel bool `json:"tunnel,omitempty"`

	// images are what the VMs boot, one for each architecture. The first serves pods that ask for none.
	// +required
	// +listType=map
	// +listMapKey=architecture
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=2
	Images []CellImage `json:"images"`

	// types are the machine types that may be launched. Absent, all may.
	// +optional
	Types Patterns `json:"types,omitempty"`

	// spot launches spot VMs for pods that do not say otherwise.
	// +optional
	Spot bool `json:"spot,omitempty"`

	// disk is the VM's only disk. It is deleted with the VM.
	// +optional
	// +kubebuilder:default={}
	Disk CellDisk `json:"disk,omitempty,omitzero"`

	// tags are added to all that is made in the cloud. In GCE they are labels of the VM and its disk.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:XValidation:rule="self.all(k, !k.startsWith('nested.cluster.x-k8s.io/'))",message="keys under nested.cluster.x-k8s.io/ are reserved"
	Tags map[string]string `json:"tags,omitempty"`

	// cloudInit is a cloud-config document or a script that runs before the agent starts. It is not secret.
	// +optional
	// +kubebuilder:validation:MaxLength=8192
	// +kubebuilder:validation:XValidation:rule="self.startsWith('#cloud-config') || self.startsWith('#!')",message="must begin with #cloud-config or #!"
	CloudInit string `json:"cloudInit,omitempty"`

	// proxy is how a VM fetches its bundle and its images.
	// +optional
	Proxy CellProxy `json:"proxy,omitempty,omitzero"`

	// registries gives image registries mirrors and private CAs.
	// +optional
	// +listType=map
	// +listMapKey=host
	// +kubebuilder:validation:MaxItems=32
	Registries []CellRegistry `json:"registries,omitempty"`

	// limits bound what the class may have running at once.
	// +optional
	// +kubebuilder:default={}
	Limits CellLimits `json:"limits,omitempty,omitzero"`

	// warm are VMs that are booted ahead of their pods. They count against the limits, and give way to pods there.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Warm []WarmPool `json:"warm,omitempty"`

	// bootTimeoutSeconds is how long a VM has to take up its pod. One that has not even called the node is replaced.
	// +optional
	// +kubebuilder:default=600
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=7200
	BootTimeoutSeconds int32 `json:"bootTimeoutSeconds,omitempty"`
}

// Cloud returns the name of the field that says where the VMs are.
func (s *CellClassSpec) Cloud() string {
	if s.GCE != nil {
		return "gce"
	}
	return "aws"
}

// CredentialsSecret returns the name of the Secret with the cloud's credentials, or "".
func (s *CellClassSpec) CredentialsSecret() string {
	switch {
	case s.AWS != nil:
		return s.AWS.CredentialsSecret
	case s.GCE != nil:
		return s.GCE.CredentialsSecret
	}
	return ""
}

// PublicIP reports whether each VM gets a public address.
func (s *CellClassSpec) PublicIP() bool {
	return s.AWS != nil && s.AWS.PublicIP || s.GCE != nil && s.GCE.PublicIP
}

// AWSCells is a place in EC2.
type AWSCells struct {
	// region is the AWS region.
	// +required
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^[a-z0-9-]+$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change, or running VMs would be lost; make another class"
	Region string `json:"region"`

	// credentialsSecret names a Secret in the provider's namespace with the keys AWS_ACCESS_KEY_ID,
	// AWS_SECRET_ACCESS_KEY and, optionally, AWS_SESSION_TOKEN. Absent, the SDK's default chain is used.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	CredentialsSecret string `json:"credentialsSecret,omitempty"`

	// endpoint replaces the URL of every AWS API that the node calls.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^https?://[^\s]+$`
	Endpoint string `json:"endpoint,omitempty"`

	// endpointCA holds the PEM certificates that the endpoint is verified with. Absent, the system's are used.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	EndpointCA string `json:"endpointCA,omitempty"`

	// identityCertificate holds AWS's RSA-2048 certificate for the region, in PEM. The common regions' are built in.
	// +optional
	// +kubebuilder:validation:MaxLength=16384
	IdentityCertificate string `json:"identityCertificate,omitempty"`

	// subnets are the ids of the subnets that VMs go in, all in one VPC.
	// +required
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=64
	Subnets []string `json:"subnets"`

	// securityGroups are the ids of the groups that every VM has, beside the one made for its tenant.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=4
	// +kubebuilder:validation:items:MaxLength=64
	SecurityGroups []string `json:"securityGroups,omitempty"`

	// instanceProfile is the name of the VMs' instance profile, with which the kubelet pulls from ECR.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	InstanceProfile string `json:"instanceProfile,omitempty"`

	// publicIP gives each VM a public address.
	// +optional
	PublicIP bool `json:"publicIP,omitempty"`

	// kmsKey encrypts the disk. Absent, the account's default key does.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	KMSKey string `json:"kmsKey,omitempty"`
}

// Architecture is a CPU architecture, as Go and Kubernetes spell it.
// +kubebuilder:validation:Enum=amd64;arm64
type Architecture string

// CellImage is what a VM of one architecture boots.
type CellImage struct {
	// architecture is the image's.
	// +required
	Architecture Architecture `json:"architecture"`

	// id is the cloud's name for an image with cloud-init, systemd, curl and iptables.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	ID string `json:"id"`

	// bundleURL is where the VM fetches the agent, containerd and the kubelet, unless the image has them.
	// +required
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^https?://[^\s]+$`
	BundleURL string `json:"bundleURL"`

	// bundleSHA256 is the bundle's digest. A VM runs nothing from a bundle that has another.
	// +required
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	BundleSHA256 string `json:"bundleSHA256"`
}

// CellDisk describes a VM's disk.
type CellDisk struct {
	// sizeGiB is the size for pods that ask for none. A pod's ephemeral storage is added to it.
	// +optional
	// +kubebuilder:default=20
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=16384
	SizeGiB int32 `json:"sizeGiB,omitempty"`

	// encrypted has the cloud encrypt the disk. GCE always does.
	// +optional
	// +kubebuilder:default=true
	Encrypted *bool `json:"encrypted,omitempty"`
}

// CellProxy is an HTTP proxy. It is written into the VM's user data, so it cannot hold a password.
type CellProxy struct {
	// url is the proxy's, for both HTTP and HTTPS.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^https?://[^\s@]+$`
	URL string `json:"url,omitempty"`

	// except lists the hosts, domains and CIDRs that are dialled directly.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9.:/*_-]+$`
	Except []string `json:"except,omitempty"`
}

// CellRegistry says how a VM reaches an image registry.
type CellRegistry struct {
	// host is the registry's, as in an image's name, or _default for every other.
	// +required
	// +kubebuilder:validation:MaxLength=260
	// +kubebuilder:validation:Pattern=`^(_default|[A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]{1,5})?)$`
	Host string `json:"host"`

	// mirrors are URLs that are tried in order, before the registry itself.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=512
	// +kubebuilder:validation:items:Pattern=`^https?://[^\s]+$`
	Mirrors []string `json:"mirrors,omitempty"`

	// ca holds PEM certificates that are trusted for the registry and its mirrors.
	// +optional
	// +kubebuilder:validation:MaxLength=16384
	CA string `json:"ca,omitempty"`
}

// Dollars is an amount of US dollars, such as "2.50".
// +kubebuilder:validation:Pattern=`^[0-9]{1,6}(\.[0-9]{1,6})?$`
type Dollars string

// CellLimits bound a class. A pod that would pass one waits.
type CellLimits struct {
	// cells is the most VMs.
	// +optional
	// +kubebuilder:default=20
	// +kubebuilder:validation:Minimum=0
	Cells *int32 `json:"cells,omitempty"`

	// hourlyCost is the most that the VMs' prices may add up to. Disks and traffic are not counted.
	// +optional
	HourlyCost Dollars `json:"hourlyCost,omitempty"`
}

// CellClassStatus reports whether the class can launch VMs.
type CellClassStatus struct {
	// conditions has Ready, which is false while the cloud refuses the class's settings or credentials.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// cells is the number of VMs.
	// +optional
	Cells int32 `json:"cells"`

	// warm is the number of those that are ready for a pod.
	// +optional
	Warm int32 `json:"warm"`

	// hourlyCost is the sum of their prices.
	// +optional
	HourlyCost Dollars `json:"hourlyCost,omitempty"`
}

// CellClass says where and how pods get VMs of their own. Deleting it ends them.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=cluster-api,shortName=ncc
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must have at most 63 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Cells",type=integer,JSONPath=`.status.cells`
// +kubebuilder:printcolumn:name="Warm",type=integer,JSONPath=`.status.warm`
// +kubebuilder:printcolumn:name="$/h",type=string,JSONPath=`.status.hourlyCost`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type CellClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec CellClassSpec `json:"spec"`
	// +optional
	Status CellClassStatus `json:"status,omitempty,omitzero"`
}

// GetConditions returns the conditions.
func (c *CellClass) GetConditions() []metav1.Condition { return c.Status.Conditions }

// CellClassList is a list of CellClasses.
// +kubebuilder:object:root=true
type CellClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CellClass `json:"items"`
}
