// Package keys defines every label, annotation and finalizer of the product, once.
package keys

// Prefix begins every key. Values that a tenant sets under it never reach the super cluster.
const Prefix = "nested.cluster.x-k8s.io/"

// Labels on the super cluster's objects.
const (
	// Tenant holds the id of the tenant that an object belongs to.
	Tenant = Prefix + "tenant"
	// Shard names the syncer shard that serves the object's tenant.
	Shard = Prefix + "shard"
	// Component tells apart the pods that run on a tenant's behalf: its control plane and its DNS.
	Component = Prefix + "component"
	// ControlPlane holds the name, shortened to fit, of the control plane that a workload is part of.
	ControlPlane = Prefix + "control-plane"
)

// Annotations on the super cluster's copy of a tenant's object.
const (
	// Namespace is the tenant namespace of the original. It is also a label on pods and namespaces.
	Namespace = Prefix + "namespace"
	// Name is the name of the original, where the copy's differs.
	Name = Prefix + "name"
	// UID is the UID of the original.
	UID = Prefix + "uid"
	// Hash is a digest of what the syncer last wrote. It tells a real change from the defaults that a server adds.
	Hash = Prefix + "hash"
	// Labels and Annotations list the keys that the syncer set, so that a later write removes those and no others.
	Labels      = Prefix + "labels"
	Annotations = Prefix + "annotations"
)

// Finalizers.
const (
	// SyncerFinalizer keeps a NestedCluster until everything that its tenant had in the super cluster is gone.
	SyncerFinalizer = Prefix + "syncer"
	// ControlPlaneFinalizer keeps a NestedControlPlane until its workloads and volumes are gone.
	ControlPlaneFinalizer = Prefix + "control-plane"
)
