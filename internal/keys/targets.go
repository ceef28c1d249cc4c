package keys

// Keys of targets.
const (
	// Target names one. It labels the nodes, volumes and classes that a tenant sees of it, and annotates a tenant's claim
	// that it holds.
	Target = Prefix + "target"
	// Placed is the condition of a tenant's pod that says which cluster holds it.
	Placed = Prefix + "Placed"
	// RenewToken is "true" on a Target's Secret whose ServiceAccount token the manager renews.
	RenewToken = Prefix + "renew-token"
	// TargetFinalizer keeps a Target until its tenants have left.
	TargetFinalizer = Prefix + "target"
)
