package keys

// Annotations on the pods of a control plane. A change of any replaces the pod.
const (
	// Version is the version of the component that the pod runs.
	Version = Prefix + "version"
	// CertificatesHash is a digest of the Secret that the pod mounts.
	CertificatesHash = Prefix + "certificates-hash"
	// RestartedAt is the time of the last restart that was asked for.
	RestartedAt = Prefix + "restarted-at"
)
