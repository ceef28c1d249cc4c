package tenant

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

// errorResource is what errors call a tenant.
var errorResource = schema.GroupResource{Resource: "tenant"}

// NotFound returns the error for a tenant that does not exist.
func NotFound(key client.ObjectKey) error {
	return fmt.Errorf("%w in namespace %q", apierrors.NewNotFound(errorResource, key.Name), key.Namespace)
}

// AlreadyExists returns the error for a name that another tenant has.
func AlreadyExists(key client.ObjectKey) error {
	return fmt.Errorf("%w in namespace %q", apierrors.NewAlreadyExists(errorResource, key.Name), key.Namespace)
}

// Read reads a tenant that need not exist. If there is no Cluster, it reads the other objects of that name, which an
// interrupted command may have left.
func Read(ctx context.Context, super client.Reader, key client.ObjectKey) (*Tenant, error) {
	read := func(name string, into client.Object) error {
		if name == "" {
			return nil
		}
		return client.IgnoreNotFound(super.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, into))
	}
	t := &Tenant{}
	if err := read(key.Name, &t.Cluster); err != nil {
		return nil, err
	}
	nestedCluster, controlPlane := key.Name, key.Name
	if t.Exists() {
		if !isTenant(&t.Cluster) {
			return nil, fmt.Errorf("the Cluster %q is not a tenant: its infrastructure is not a NestedCluster", key.Name)
		}
		nestedCluster, controlPlane = t.Cluster.Spec.InfrastructureRef.Name, controlPlaneName(&t.Cluster)
	}
	return t, errors.Join(read(nestedCluster, &t.NestedCluster), read(controlPlane, &t.ControlPlane))
}

// Get reads a tenant, and fails if it does not exist.
func Get(ctx context.Context, super client.Reader, key client.ObjectKey) (*Tenant, error) {
	t, err := Read(ctx, super, key)
	if err != nil {
		return nil, err
	}
	if !t.Exists() {
		return nil, NotFound(key)
	}
	return t, nil
}

// List returns the tenants of a namespace, or those of all namespaces for "".
func List(ctx context.Context, super client.Reader, namespace string) ([]Tenant, error) {
	var clusters clusterv1.ClusterList
	var nestedClusters infrav1.NestedClusterList
	var controlPlanes controlplanev1.NestedControlPlaneList
	in := client.InNamespace(namespace)
	if err := cmp.Or(super.List(ctx, &clusters, in), super.List(ctx, &nestedClusters, in), super.List(ctx, &controlPlanes, in)); err != nil {
		return nil, err
	}
	nestedClusterByKey := map[client.ObjectKey]infrav1.NestedCluster{}
	for _, nc := range nestedClusters.Items {
		nestedClusterByKey[client.ObjectKeyFromObject(&nc)] = nc
	}
	controlPlaneByKey := map[client.ObjectKey]controlplanev1.NestedControlPlane{}
	for _, cp := range controlPlanes.Items {
		controlPlaneByKey[client.ObjectKeyFromObject(&cp)] = cp
	}
	var all []Tenant
	for _, c := range clusters.Items {
		if isTenant(&c) {
			all = append(all, Tenant{
				Cluster:       c,
				NestedCluster: nestedClusterByKey[client.ObjectKey{Namespace: c.Namespace, Name: c.Spec.InfrastructureRef.Name}],
				ControlPlane:  controlPlaneByKey[client.ObjectKey{Namespace: c.Namespace, Name: controlPlaneName(&c)}],
			})
		}
	}
	return all, nil
}
