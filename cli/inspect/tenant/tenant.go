// Package tenant reads tenants from the super cluster, and says what state they are in.
package tenant

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/readiness"
)

// The kinds that a tenant is made of.
var (
	ClusterKind       = clusterv1.GroupVersion.WithKind(clusterv1.ClusterKind)
	NestedClusterKind = infrav1.GroupVersion.WithKind("NestedCluster")
	ControlPlaneKind  = controlplanev1.GroupVersion.WithKind(controlplanev1.NestedControlPlaneKind)
	ClaimKind         = controlplanev1.GroupVersion.WithKind("TenantClaim")
)

// Tenant is a Cluster whose infrastructure is a NestedCluster, together with the objects that it refers to. An object
// that does not exist has its zero value. So has ControlPlane if another provider runs the control plane.
type Tenant struct {
	Cluster       clusterv1.Cluster
	NestedCluster infrav1.NestedCluster
	ControlPlane  controlplanev1.NestedControlPlane
	// Claim is the TenantClaim that gives a tenant from a pool its name.
	Claim controlplanev1.TenantClaim
}

// Name returns the name by which users know the tenant: that of its claim, or else of its Cluster.
func (t *Tenant) Name() string { return cmp.Or(t.Claim.Name, t.Cluster.Name) }

// NamespacedName returns the tenant's namespace and Name.
func (t *Tenant) NamespacedName() client.ObjectKey {
	return client.ObjectKey{Namespace: t.Cluster.Namespace, Name: t.Name()}
}

// Pool returns the name of the TenantPool that made the tenant, or "".
func (t *Tenant) Pool() string { return t.Cluster.Labels[keys.Pool] }

// Key returns the namespace and name of the tenant's Cluster.
func (t *Tenant) Key() client.ObjectKey { return client.ObjectKeyFromObject(&t.Cluster) }

// Exists reports whether the tenant's Cluster exists.
func (t *Tenant) Exists() bool { return t.Cluster.UID != "" }

// Deleting reports whether the tenant's Cluster is being deleted.
func (t *Tenant) Deleting() bool { return t.Cluster.DeletionTimestamp != nil }

// HasControlPlane reports whether the tenant has a NestedControlPlane.
func (t *Tenant) HasControlPlane() bool { return t.ControlPlane.UID != "" }

// Adopted reports whether the control plane is run by no Cluster API provider.
func (t *Tenant) Adopted() bool { return readiness.Adopted(&t.Cluster) }

// Asleep reports whether the tenant sleeps, so that a request to its API server would wake it.
func (t *Tenant) Asleep() bool { return metav1.HasAnnotation(t.ControlPlane.ObjectMeta, keys.Asleep) }

// Object is a Kubernetes object with conditions.
type Object interface {
	client.Object
	GetConditions() []metav1.Condition
}

// Part is one of a tenant's objects.
type Part struct {
	Object
	Kind string
}

func (p Part) String() string { return p.Kind + " " + p.GetName() }

// Exists reports whether the object was found.
func (p Part) Exists() bool { return p.GetUID() != "" }

// Parts returns the tenant's objects in the order in which they are created. The Cluster is last, so that a tenant that
// exists has all of its objects.
func (t *Tenant) Parts() []Part {
	return []Part{{&t.NestedCluster, NestedClusterKind.Kind}, {&t.ControlPlane, ControlPlaneKind.Kind}, {&t.Cluster, ClusterKind.Kind}}
}

// PartsAndClaim returns the Parts, and then the claim, which is the last to go when the tenant is deleted.
func (t *Tenant) PartsAndClaim() []Part { return append(t.Parts(), Part{&t.Claim, ClaimKind.Kind}) }

// Ref returns the reference by which a Cluster names one of its objects.
func Ref(kind schema.GroupVersionKind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: kind.Group, Kind: kind.Kind, Name: name}
}

// OwningCluster returns the name of the Cluster among an object's owners, or "" if Cluster API has set none.
func OwningCluster(obj client.Object) string {
	for _, owner := range obj.GetOwnerReferences() {
		if schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() == ClusterKind.GroupKind() {
			return owner.Name
		}
	}
	return ""
}

func isTenant(cluster *clusterv1.Cluster) bool {
	return cluster.Spec.InfrastructureRef.GroupKind() == NestedClusterKind.GroupKind()
}

// controlPlaneName returns the name of the Cluster's NestedControlPlane, or "" if it has none.
func controlPlaneName(cluster *clusterv1.Cluster) string {
	if ref := cluster.Spec.ControlPlaneRef; ref.GroupKind() == ControlPlaneKind.GroupKind() {
		return ref.Name
	}
	return ""
}
