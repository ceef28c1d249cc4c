package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// MaxServiceAccountIssuers is how many issuers an API server accepts: the current one and those before it.
const MaxServiceAccountIssuers = 8

// NestedControlPlaneSpec is the wanted state of a control plane. The version alone is enough.
// +kubebuilder:validation:XValidation:rule="self.etcd.storage == oldSelf.etcd.storage",message="cannot be changed",fieldPath=".etcd.storage"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.controlPlaneEndpoint) || (has(self.controlPlaneEndpoint) && self.controlPlaneEndpoint == oldSelf.controlPlaneEndpoint)",message="cannot be changed once it is set",fieldPath=".controlPlaneEndpoint"
// +kubebuilder:validation:XValidation:rule="has(self.etcd.external) ? has(oldSelf.etcd.external) && self.etcd.external.secretName == oldSelf.etcd.external.secretName : !has(oldSelf.etcd.external)",message="cannot be changed",fieldPath=".etcd.external"
// +kubebuilder:validation:XValidation:rule="!has(self.restore) || (!has(self.etcd.external) && !self.etcd.storage.?ephemeral.orValue(false))",message="needs an etcd of the tenant's own, on a volume",fieldPath=".restore"
type NestedControlPlaneSpec struct {
	// version is the Kubernetes release to run, such as v1.34.3. It can go up by one minor version at a time, and not down.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^v1[.](3[3-9]|[4-9][0-9]|[1-9][0-9]{2})[.](0|[1-9][0-9]{0,3})$')",message="must be a Kubernetes release of the form vMAJOR.MINOR.PATCH, v1.33.0 or later"
	Version string `json:"version,omitempty"`

	// replicas is the number of API servers, and up to 3 that of controller managers and schedulers.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=15
	Replicas *int32 `json:"replicas,omitempty"`

	// controlPlaneEndpoint is where users and Cluster API reach the API server. Left empty, it becomes the address of the
	// API server's Service. Give it at creation if you forward an address of your own to that Service: the serving
	// certificate and the kubeconfig then name it.
	// +optional
	// +kubebuilder:validation:XValidation:rule="has(self.host) && has(self.port) && self.host.matches('^[-a-zA-Z0-9.:]+$')",message="needs a port, and a host that is a DNS name or an IP address"
	ControlPlaneEndpoint clusterv1.APIEndpoint `json:"controlPlaneEndpoint,omitempty,omitzero"`

	// rollout schedules a restart of the control plane.
	// +optional
	Rollout Rollout `json:"rollout,omitempty,omitzero"`

	// rotation asks for new CAs or a new token key.
	// +optional
	Rotation Rotation `json:"rotation,omitempty,omitzero"`

	// restore replaces the tenant's data with a backup's: at creation, and when it changes to other than the last one
	// that was carried out.
	// +optional
	Restore *Restore `json:"restore,omitempty"`

	Settings `json:",inline"`
}

// Rollout schedules a restart.
// +kubebuilder:validation:MinProperties=1
type Rollout struct {
	// after is a time, in RFC 3339 form, at which the pods of every older component are replaced.
	// +optional
	After metav1.Time `json:"after,omitempty,omitzero"`
}

// NestedControlPlaneStatus is the observed state of a control plane. Its counters and versions are the API server's.
type NestedControlPlaneStatus struct {
	ComponentStatus `json:",inline"`

	// initialization tells Cluster API how far the first start has come.
	// +optional
	Initialization Initialization `json:"initialization,omitempty,omitzero"`

	// externalManagedControlPlane is always true: no Node stands for the control plane.
	// +optional
	ExternalManagedControlPlane *bool `json:"externalManagedControlPlane,omitempty"`

	// availableReplicas is the number of API servers that serve requests.
	// +optional
	AvailableReplicas *int32 `json:"availableReplicas,omitempty"`

	// selector selects the API server's pods, in the form of a label query.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Selector string `json:"selector,omitempty"`

	// version is the oldest Kubernetes release that an API server runs.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Version string `json:"version,omitempty"`

	// fallbackVersion is the oldest release that spec.version may be set back to. It is present while spec.version has
	// failed to start, and no API server of it has ever served.
	// +optional
	// +kubebuilder:validation:MaxLength=32
	FallbackVersion string `json:"fallbackVersion,omitempty"`

	// endpoints are the addresses that spec.expose has led to.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Endpoints []Endpoint `json:"endpoints,omitempty"`

	// authorityExpiresAt is when the first of the CAs expires.
	// +optional
	AuthorityExpiresAt metav1.Time `json:"authorityExpiresAt,omitempty,omitzero"`

	// certificateExpiresAt is when the first of the components' certificates expires. Each is renewed half a year before.
	// +optional
	CertificateExpiresAt metav1.Time `json:"certificateExpiresAt,omitempty,omitzero"`

	// rotation reports on the last rotation.
	// +optional
	Rotation RotationStatus `json:"rotation,omitempty,omitzero"`

	// encryption reports on encryption at rest.
	// +optional
	Encryption EncryptionStatus `json:"encryption,omitempty,omitzero"`

	// restore reports on the last restore.
	// +optional
	Restore RestoreStatus `json:"restore,omitempty,omitzero"`

	// lastBackupAt is when the newest backup was completed.
	// +optional
	LastBackupAt metav1.Time `json:"lastBackupAt,omitempty,omitzero"`

	// lastScheduledAt is when the schedule was last due.
	// +optional
	LastScheduledAt metav1.Time `json:"lastScheduledAt,omitempty,omitzero"`

	// asleepSince is when the tenant fell asleep. It is absent while it is awake.
	// +optional
	AsleepSince metav1.Time `json:"asleepSince,omitempty,omitzero"`

	// keepsPods is true while the tenant sleeps and its own pods run on.
	// +optional
	KeepsPods bool `json:"keepsPods,omitempty"`

	// wakeAt is when such a sleep ends at the latest, for a CronJob or a token's renewal.
	// +optional
	WakeAt metav1.Time `json:"wakeAt,omitempty,omitzero"`

	// wakerPort is the port on which the waker answers for this tenant, and for no other.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	WakerPort int32 `json:"wakerPort,omitempty"`

	// resumedAt is when the tenant was last restored, or woke from a sleep that stopped its pods.
	// +optional
	ResumedAt metav1.Time `json:"resumedAt,omitempty,omitzero"`

	// expiresAt is when the time to live ends.
	// +optional
	ExpiresAt metav1.Time `json:"expiresAt,omitempty,omitzero"`

	// provider reports which build of the provider the pods come from.
	// +optional
	Provider ProviderStatus `json:"provider,omitempty,omitzero"`

	// serviceCIDRs are the tenant's default Service ranges: the super cluster's, as they were at creation.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:items:MaxLength=64
	ServiceCIDRs []string `json:"serviceCIDRs,omitempty"`

	// serviceAccountIssuers are the issuers whose tokens are accepted. The first is that of new tokens.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=512
	ServiceAccountIssuers []string `json:"serviceAccountIssuers,omitempty"`
}

// EncryptionStatus reports on encryption at rest.
type EncryptionStatus struct {
	// readable is true once every API server has the key. Nothing is encrypted before.
	// +optional
	Readable bool `json:"readable,omitempty"`

	// complete lists the resources of which every stored object is encrypted.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=33
	// +kubebuilder:validation:items:MaxLength=253
	Complete []string `json:"complete,omitempty"`
}

// ProviderStatus reports which build of the provider a control plane's pods come from.
type ProviderStatus struct {
	// build is a digest of the manager's program.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Build string `json:"build,omitempty"`

	// rollingSince is when the control plane took its turn to move to that build. It is absent once it has.
	// +optional
	RollingSince metav1.Time `json:"rollingSince,omitempty,omitzero"`
}

// Initialization reports on the first start.
// +kubebuilder:validation:MinProperties=1
type Initialization struct {
	// controlPlaneInitialized becomes true when the API server first accepts requests, and stays so.
	// +optional
	ControlPlaneInitialized *bool `json:"controlPlaneInitialized,omitempty"`
}

// NestedControlPlane is a Kubernetes control plane that runs as pods in its own namespace.
// +kubebuilder:object:root=true
// +kubebuilder:validation:XValidation:rule="self.spec.version == oldSelf.spec.version || [oldSelf.?status.?fallbackVersion.orValue(oldSelf.spec.version)].all(old, int(self.spec.version.split('.')[1]) * 10000 + int(self.spec.version.split('.')[2]) >= int(old.split('.')[1]) * 10000 + int(old.split('.')[2]))",message="cannot go down: restore a backup into a new tenant instead",fieldPath=".spec.version"
// +kubebuilder:validation:XValidation:rule="self.spec.version == oldSelf.spec.version || int(self.spec.version.split('.')[1]) <= int(oldSelf.spec.version.split('.')[1]) + 1 && (!oldSelf.?status.?servedVersion.hasValue() || [oldSelf.status.servedVersion, oldSelf.status.?version.orValue(self.spec.version)].all(old, int(self.spec.version.split('.')[1]) <= int(old.split('.')[1]) + 1))",message="cannot skip a minor version: go up by one, and wait until the control plane is Ready",fieldPath=".spec.version"
// +kubebuilder:resource:path=nestedcontrolplanes,shortName=ncp,categories=cluster-api
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.metadata.labels['cluster\.x-k8s\.io/cluster-name']`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Up-to-date",type=integer,JSONPath=`.status.upToDateReplicas`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Paused",type=string,JSONPath=`.status.conditions[?(@.type=="Paused")].status`,priority=1
// +kubebuilder:printcolumn:name="Endpoint",type=string,JSONPath=`.spec.controlPlaneEndpoint.host`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type NestedControlPlane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the wanted state.
	// +required
	Spec NestedControlPlaneSpec `json:"spec,omitempty,omitzero"`

	// status is the observed state.
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status NestedControlPlaneStatus `json:"status,omitempty,omitzero"`
}

// GetConditions returns the conditions.
func (c *NestedControlPlane) GetConditions() []metav1.Condition { return c.Status.Conditions }

// SetConditions replaces the conditions.
func (c *NestedControlPlane) SetConditions(all []metav1.Condition) { c.Status.Conditions = all }

// NestedControlPlaneList is a list of NestedControlPlanes.
// +kubebuilder:object:root=true
type NestedControlPlaneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NestedControlPlane `json:"items"`
}
