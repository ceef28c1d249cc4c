package v1alpha1

// OIDC describes an OpenID Connect issuer.
type OIDC struct {
	// issuerURL is the issuer, as its tokens and its discovery document name it.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="self.matches('^https://[^/?#@ ][^?# ]*$') && isURL(self)",message="must be an https URL with no query or fragment"
	IssuerURL string `json:"issuerURL,omitempty"`

	// clientID is the audience that a token must have.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	ClientID string `json:"clientID,omitempty"`

	// certificateAuthority holds, in PEM, the CAs that vouch for the issuer. The default is those of the image.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	CertificateAuthority string `json:"certificateAuthority,omitempty"`

	// usernameClaim is the claim that names the user. The default is sub.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	UsernameClaim string `json:"usernameClaim,omitempty"`

	// usernamePrefix comes before each user's name. The default is "oidc:". With "" the issuer can name any user.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	UsernamePrefix *string `json:"usernamePrefix,omitempty"`

	// groupsClaim is the claim that lists the user's groups. The default is groups.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	GroupsClaim string `json:"groupsClaim,omitempty"`

	// groupsPrefix comes before each group's name. The default is "oidc:". With "" the issuer can name any group.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	GroupsPrefix *string `json:"groupsPrefix,omitempty"`

	// requiredClaims are claims that a token must have, with their values.
	// +optional
	// +kubebuilder:validation:MaxProperties=16
	RequiredClaims map[string]string `json:"requiredClaims,omitempty"`
}

// Audit says what is written to the audit log.
// +kubebuilder:validation:XValidation:rule="!has(self.level) || !has(self.policy)",message="give level or policy, not both"
type Audit struct {
	// level is how much of each request is logged. The default is Metadata. Secrets, ConfigMaps and tokens are never logged
	// with their content, and the control plane's own reads and leases not at all.
	// +optional
	// +kubebuilder:validation:Enum=Metadata;Request;RequestResponse
	Level string `json:"level,omitempty"`

	// policy is an audit.k8s.io/v1 Policy in YAML, to use in place of a level.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=65536
	Policy string `json:"policy,omitempty"`
}

// Encryption says what is encrypted in etcd.
type Encryption struct {
	// disabled stores everything in the clear. What was encrypted stays readable.
	// +optional
	Disabled bool `json:"disabled,omitempty"`

	// resources are encrypted as well as Secrets. Each is RESOURCE or RESOURCE.GROUP, such as configmaps.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^[a-z][-a-z0-9]*(\.[a-z0-9][-a-z0-9]*)*$`
	Resources []string `json:"resources,omitempty"`
}
