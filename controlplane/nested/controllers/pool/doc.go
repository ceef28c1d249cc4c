// Package pool keeps each TenantPool filled with ready tenants, its members, and gives one to each TenantClaim.
//
// A member's state is on its NestedControlPlane. An unclaimed member becomes either claimed or discarded, each by one write
// that is conditional on the version that was read, and never goes back. So no two claims get one member, and no member is
// deleted under a claim.
//
// A claim notes the member in its status.reserved before that write, and moves on to another only when the first can no
// longer be claimed. So no claim gets two members, even if the manager is killed or a write that timed out arrives late.
//
// Both controllers read the cache to find out whether there is anything to do, and the API server before they do it.
package pool
