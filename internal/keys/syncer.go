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
	// SetAside labels the copy of a claim that a restored tenant does not have.
	SetAside = Prefix + "set-aside"
	// RetainedFor labels a volume with the id of the deleted tenant that it is kept for.
	RetainedFor = Prefix + "retained-for"
	// ReclaimPolicy is the policy that a retained volume had, and gets back with its tenant.
	ReclaimPolicy = Prefix + "reclaim-policy"
)

// Identity annotates a NestedCluster with the UID of its tenant's kube-system namespace. The syncer does not sync with
// an API server that has a different UID. An admin removes the annotation to accept that API server.
const Identity = Prefix + "identity"

// Scheduler is "true" on an adopted control plane's kubeconfig Secret if that control plane has a scheduler.
const Scheduler = Prefix + "scheduler"

// Overdue labels a pod's copy that has held a cordoned node for so long that no disruption budget covers it any more.
const Overdue = Prefix + "overdue"

// WebhookEpoch is, on a NestedCluster, part of what its Service webhook's URL is signed with. A change revokes the URL.
const WebhookEpoch = Prefix + "webhook-epoch"
