package keys

// Keys of targets.
const (
	// Target holds a Target's name. It labels a tenant's views of that target's nodes, volumes and classes, and
	// annotates a tenant's claim that is assigned to it.
	Target = Prefix + "target"
	// Placed is the condition of a tenant's pod that says which cluster the pod is assigned to.
	Placed = Prefix + "Placed"
	// RenewToken is "true" on a Target's Secret whose ServiceAccount token the manager renews.
	RenewToken = Prefix + "renew-token"
	// TargetFinalizer keeps a Target until its tenants have left.
	TargetFinalizer = Prefix + "target"
)
