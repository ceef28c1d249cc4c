// Package deleted finds deleted tenants, and says how long their data is kept.
package deleted

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
)

// Tenant is a deleted tenant. Its Object is the DeletedTenantRecord or, for a user who may not read those, the
// namespaced DeletedTenant.
type Tenant struct {
	Object client.Object
	Spec   infrav1.DeletedTenantSpec
	Status infrav1.DeletedTenantStatus
}

// ID returns the tenant's id.
func (t Tenant) ID() string { return t.Object.GetName() }

// Name returns the name by which users knew the tenant: that of its claim, or else of its Cluster.
func (t Tenant) Name() string {
	manifests, err := retained.Decode(t.Spec.Manifests)
	if err != nil || manifests.ControlPlane == nil {
		return t.Spec.ClusterName
	}
	return cmp.Or(manifests.ControlPlane.Labels[keys.Claim], t.Spec.ClusterName)
}

// Purging reports whether the tenant's data is being purged, or is about to be.
func (t Tenant) Purging() bool {
	notRetained := !t.Spec.ExpiresAt.IsZero() && !t.Spec.ExpiresAt.After(t.Spec.DeletedAt.Time)
	return notRetained || t.Status.Purging || purgeRequested(t.Object)
}

func purgeRequested(obj metav1.Object) bool { return obj.GetAnnotations()[keys.Purge] == "true" }

// List returns the deleted tenants of a namespace, or of all namespaces for "". The one deleted last comes first.
func List(ctx context.Context, super client.Reader, namespace string) ([]Tenant, error) {
	all, err := listRecords(ctx, super, namespace)
	if apierrors.IsForbidden(err) {
		all, err = listNamespaced(ctx, super, namespace)
	}
	slices.SortStableFunc(all, func(a, b Tenant) int { return b.Spec.DeletedAt.Compare(a.Spec.DeletedAt.Time) })
	return all, err
}

func listRecords(ctx context.Context, super client.Reader, namespace string) ([]Tenant, error) {
	var records infrav1.DeletedTenantRecordList
	if err := super.List(ctx, &records); err != nil {
		return nil, err
	}
	var all []Tenant
	for _, record := range records.Items {
		if namespace == metav1.NamespaceAll || record.Spec.Namespace == namespace {
			record.SetGroupVersionKind(infrav1.GroupVersion.WithKind("DeletedTenantRecord"))
			all = append(all, Tenant{&record, record.Spec, record.Status})
		}
	}
	return all, nil
}

func listNamespaced(ctx context.Context, super client.Reader, namespace string) ([]Tenant, error) {
	var list infrav1.DeletedTenantList
	if err := super.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	var all []Tenant
	for _, item := range list.Items {
		item.SetGroupVersionKind(infrav1.GroupVersion.WithKind("DeletedTenant"))
		all = append(all, Tenant{&item, item.Spec, item.Status})
	}
	return all, nil
}

// Find returns the deleted tenants of one name, in the order of List. If id is not empty, it returns at most that tenant.
func Find(ctx context.Context, super client.Reader, key client.ObjectKey, id string) ([]Tenant, error) {
	all, err := List(ctx, super, key.Namespace)
	return slices.DeleteFunc(all, func(t Tenant) bool {
		return (id != "" && t.ID() != id) || (t.Spec.ClusterName != key.Name && t.Name() != key.Name)
	}), err
}

// KeptUntil reports whether the data of a tenant that is being deleted is kept, and when it expires. The zero time means
// that it is kept until it is purged. If there is no record yet, or the user may not read it, the answer is predicted
// from the tenant's settings.
func KeptUntil(ctx context.Context, super client.Reader, key client.ObjectKey, t *tenant.Tenant) (expiry time.Time, kept bool, err error) {
	nestedCluster := &t.NestedCluster
	if !nestedCluster.HoldsID() || purgeRequested(nestedCluster) {
		return time.Time{}, false, nil
	}
	found, err := Find(ctx, super, key, nestedCluster.Spec.TenantID)
	if err != nil && !apierrors.IsForbidden(err) {
		return time.Time{}, false, err
	}
	if len(found) > 0 {
		return found[0].Spec.ExpiresAt.Time, !found[0].Purging(), nil
	}
	period, forever := retained.Period(nestedCluster.Status.RetentionSeconds, &t.ControlPlane, time.Now())
	if !forever {
		expiry = time.Now().Add(period)
	}
	return expiry, controllerutil.ContainsFinalizer(nestedCluster, keys.RetentionFinalizer) && (forever || period > 0), nil
}
