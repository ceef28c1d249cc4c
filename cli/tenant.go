package cli

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

// tenant is a Cluster whose infrastructure is a NestedCluster, with what it refers to. A part that does not exist is
// the zero object, as is the control plane where another provider runs it.
type tenant struct {
	cluster      clusterv1.Cluster
	share        infrav1.NestedCluster
	controlPlane controlplanev1.NestedControlPlane
}

type object interface {
	client.Object
	GetConditions() []metav1.Condition
}

// part is one of a tenant's objects.
type part struct {
	object
	kind string
}

func (p part) String() string { return p.kind + " " + p.GetName() }

func (p part) exists() bool { return p.GetUID() != "" }

// parts returns the objects in the order of their making. The Cluster is last, so a tenant exists whole or not at all.
func (t *tenant) parts() []part {
	return []part{{&t.share, shareKind.Kind}, {&t.controlPlane, controlPlaneKind.Kind}, {&t.cluster, clusterKind.Kind}}
}

func (t *tenant) exists() bool { return t.cluster.UID != "" }

func isTenant(cluster *clusterv1.Cluster) bool {
	return cluster.Spec.InfrastructureRef.GroupKind() == shareKind.GroupKind()
}

// controlPlaneName returns the name of the Cluster's NestedControlPlane, or "" if it has none.
func controlPlaneName(cluster *clusterv1.Cluster) string {
	if ref := cluster.Spec.ControlPlaneRef; ref.GroupKind() == controlPlaneKind.GroupKind() {
		return ref.Name
	}
	return ""
}

func refTo(kind schema.GroupVersionKind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: kind.Group, Kind: kind.Kind, Name: name}
}

// readTenant reads a tenant. Without a Cluster, it reads what is left under the same name.
func readTenant(ctx context.Context, super client.Reader, key client.ObjectKey) (*tenant, error) {
	read := func(name string, into client.Object) error {
		if name == "" {
			return nil
		}
		return client.IgnoreNotFound(super.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, into))
	}
	t := &tenant{}
	if err := read(key.Name, &t.cluster); err != nil {
		return nil, err
	}
	share, controlPlane := key.Name, key.Name
	if t.exists() {
		if !isTenant(&t.cluster) {
			return nil, fmt.Errorf("the Cluster %q is not a tenant: its infrastructure is not a NestedCluster", key.Name)
		}
		share, controlPlane = t.cluster.Spec.InfrastructureRef.Name, controlPlaneName(&t.cluster)
	}
	return t, errors.Join(read(share, &t.share), read(controlPlane, &t.controlPlane))
}

// openTenant returns a tenant that exists, and a client of its super cluster.
func (a *app) openTenant(ctx context.Context, name string) (client.Client, *tenant, error) {
	key, err := a.key(name)
	if err != nil {
		return nil, nil, err
	}
	super, err := a.connect()
	if err != nil {
		return nil, nil, err
	}
	t, err := readTenant(ctx, super, key)
	if err == nil && !t.exists() {
		err = notFound(key)
	}
	return super, t, err
}

func (t *tenant) key() client.ObjectKey { return client.ObjectKeyFromObject(&t.cluster) }

// owningCluster returns the name of the Cluster that has taken up an object, or "".
func owningCluster(obj client.Object) string {
	for _, owner := range obj.GetOwnerReferences() {
		if schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() == clusterKind.GroupKind() {
			return owner.Name
		}
	}
	return ""
}

func notFound(key client.ObjectKey) error {
	return fmt.Errorf("%w in namespace %q", apierrors.NewNotFound(tenants, key.Name), key.Namespace)
}

func alreadyExists(key client.ObjectKey) error {
	return fmt.Errorf("%w in namespace %q", apierrors.NewAlreadyExists(tenants, key.Name), key.Namespace)
}
