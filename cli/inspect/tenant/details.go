package tenant

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

// Component is the state of one component of a tenant's control plane.
type Component struct {
	Name, Version           string
	Replicas, ReadyReplicas int32
	Conditions              []metav1.Condition
	// Err is set if the component could not be read. Only Name is then known.
	Err error
}

// Components returns the control plane's components, leaving out those that do not exist.
func Components(ctx context.Context, super client.Reader, t *Tenant) []Component {
	var all []Component
	for _, c := range []struct {
		name   string
		object controlplanev1.Component
	}{
		{names.Etcd, &controlplanev1.NestedEtcd{}},
		{names.APIServer, &controlplanev1.NestedAPIServer{}},
		{names.ControllerManager, &controlplanev1.NestedControllerManager{}},
		{names.Scheduler, &controlplanev1.NestedScheduler{}},
	} {
		err := super.Get(ctx, client.ObjectKey{Namespace: t.Cluster.Namespace, Name: names.Component(t.Cluster.Name, c.name)}, c.object)
		if apierrors.IsNotFound(err) {
			continue
		}
		status := c.object.CommonStatus()
		all = append(all, Component{
			Name: c.name, Version: c.object.CommonSpec().Version, Conditions: status.Conditions, Err: err,
			Replicas: ptr.Deref(status.Replicas, 0), ReadyReplicas: ptr.Deref(status.ReadyReplicas, 0),
		})
	}
	return all
}

// QuotaUsage is how much of one resource a tenant uses.
type QuotaUsage struct {
	Name corev1.ResourceName
	Used resource.Quantity
	// Limit is nil if the profile sets none, or could not be read.
	Limit *resource.Quantity
}

// Quota returns the tenant's usage of its quota, sorted by resource name. If the profile cannot be read, it returns the
// usage without limits, together with the error.
func Quota(ctx context.Context, super client.Reader, t *Tenant) ([]QuotaUsage, error) {
	profile := &infrav1.TenantProfile{}
	err := super.Get(ctx, client.ObjectKey{Name: t.NestedCluster.Spec.Profile}, profile)
	used := ptr.Deref(t.NestedCluster.Status.Usage, infrav1.Usage{}).Quota
	var all []QuotaUsage
	for _, name := range slices.Sorted(maps.Keys(used)) {
		entry := QuotaUsage{Name: name, Used: used[name]}
		if limit, bounded := policy.For(profile).QuotaFor(name); err == nil && bounded {
			entry.Limit = &limit
		}
		all = append(all, entry)
	}
	return all, err
}
