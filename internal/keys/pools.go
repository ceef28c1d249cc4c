package keys

// Keys of the tenants that come from a TenantPool.
const (
	// Pool labels a tenant's three objects with the name of the pool that made them.
	Pool = Prefix + "pool"
	// Unclaimed annotates a control plane that no claim has had. It holds the object's own NAMESPACE/NAME, so that a tenant
	// made from a copy of the manifest is not taken for the pool's.
	Unclaimed = Prefix + "unclaimed"
	// TemplateHash annotates an unclaimed control plane with a digest of the template that it was made from.
	TemplateHash = Prefix + "template-hash"
	// Discarded annotates an unclaimed control plane that is to be deleted, and so can no longer be claimed.
	Discarded = Prefix + "discarded"
	// Claim labels a claimed control plane, and its backups, with the name of the TenantClaim.
	Claim = Prefix + "claim"
	// ClaimUID annotates a claimed control plane with the UID of the TenantClaim that took it from the pool.
	ClaimUID = Prefix + "claim-uid"
	// ClaimedAt annotates a claimed control plane with the time of the claim, in RFC 3339 form.
	ClaimedAt = Prefix + "claimed-at"
	// ClaimFinalizer keeps a TenantClaim, and so its name, until its tenant is gone.
	ClaimFinalizer = Prefix + "tenant-claim"
)
