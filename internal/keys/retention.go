package keys

// Keys by which a deleted tenant's data is kept.
const (
	// RetentionFinalizer holds a NestedCluster, its control plane and etcd's claims until the tenant's deletion is recorded.
	RetentionFinalizer = Prefix + "retention"
	// Recorded annotates a control plane whose data now belongs to a DeletedTenantRecord.
	Recorded = Prefix + "recorded"
	// TearingDown annotates a NestedCluster whose control plane has begun its teardown. The syncer may then begin its own,
	// although Cluster API deletes the NestedCluster only when the control plane is gone.
	TearingDown = Prefix + "tearing-down"
	// PodsGone annotates a terminating super namespace whose pods have outlasted the namespace controller's first look.
	// The write has that controller look again.
	PodsGone = Prefix + "pods-gone"
	// Purge is "true" on a NestedCluster whose data is not to be kept, or on a deleted tenant's record that is to be
	// purged now.
	Purge = Prefix + "purge"
	// RetainedIn labels kept volumes and keys with the namespace that they belong to.
	RetainedIn = Prefix + "retained-in"
	// KeysIn labels a deleted tenant's record with the provider's namespace, which an admission policy then protects.
	KeysIn = Prefix + "keys-in"
	// NeverStarted labels the record of a tenant that neither served nor had a volume.
	NeverStarted = Prefix + "never-started"
	// EtcdRetainedFor labels a volume of etcd with the id of its deleted tenant. It differs from RetainedFor so that no
	// claim of the tenant's own can be bound to it.
	EtcdRetainedFor = Prefix + "etcd-retained-for"
)
