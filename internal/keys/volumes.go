package keys

// A super cluster's PersistentVolume that outlasts an existing tenant's claim has the label [Tenant] and these annotations.
const (
	// LastClaim is the tenant's NAMESPACE/NAME of the claim that the volume is, or was last, bound to.
	LastClaim = Prefix + "last-claim"
	// SuperReclaimPolicy is the policy that the volume had before its tenant asked for Retain. Without it, a Retain is the
	// super cluster's own, and the tenant cannot change it.
	SuperReclaimPolicy = Prefix + "super-reclaim-policy"
	// RetainAsked is the resource version of the tenant's view at which it last asked for a Retain that the volume still had.
	RetainAsked = Prefix + "retain-asked"
)

// CountedWithVolume is, on a claim's copy, the storage that its volume already counts for against the tenant's quota.
const CountedWithVolume = Prefix + "counted-with-volume"

// ShownReclaimPolicy is, on a tenant's PersistentVolume, the policy that the super cluster's had when the two were last compared.
const ShownReclaimPolicy = Prefix + "shown-reclaim-policy"
