package keys

// Keys that the syncer sets in the super cluster.
const (
	// NamespaceLabelPrefix, with a digest of the key, carries a tenant namespace's label on its super namespace, where
	// selectors can find it and no controller acts on it.
	NamespaceLabelPrefix = Prefix + "label-"
	// FieldPrefix, with a digest of the path, carries the tenant's value of a downward API field on a super pod.
	FieldPrefix = Prefix + "field-"
	// RenewAt is the time at which the tokens in a Secret are due for renewal.
	RenewAt = Prefix + "renew-at"
	// ReservedAt is the time at which a Service took addresses for a request that the tenant had yet to store.
	ReservedAt = Prefix + "reserved-at"
)

// Keys that the syncer sets in a tenant.
const (
	// Managed labels the objects that the syncer made.
	Managed = Prefix + "managed"
	// Repair holds a Service's spec while its cluster IP is being replaced.
	Repair = Prefix + "repair"
	// Taints and Resources list what a Node has from the super cluster. The rest are the tenant's own.
	Taints    = Prefix + "taints"
	Resources = Prefix + "resources"
)

// Keys by which the syncer keeps data that no tenant has a claim on.
const (
	// SetAside labels a claim's copy that a restored tenant does not know.
	SetAside = Prefix + "set-aside"
	// RetainedFor labels a volume with the id of the deleted tenant that it is kept for.
	RetainedFor = Prefix + "retained-for"
	// ReclaimPolicy is the policy that a retained volume had, and gets back with its tenant.
	ReclaimPolicy = Prefix + "reclaim-policy"
)

// Identity is, on a NestedCluster, the UID of its tenant's kube-system namespace. Nothing is synced with an API server
// that has another. An admin removes it to accept that one.
const Identity = Prefix + "identity"

// Scheduler is "true" on a <cluster>-kubeconfig Secret to say that the control plane has a scheduler. Pods then go
// down only once it has bound them.
const Scheduler = Prefix + "scheduler"

// Overdue labels a pod's copy that has held a cordoned node for so long that no disruption budget covers it any more.
const Overdue = Prefix + "overdue"

// WebhookEpoch is, on a NestedCluster, part of what its Service webhook's URL is signed with. A change revokes the URL.
const WebhookEpoch = Prefix + "webhook-epoch"
