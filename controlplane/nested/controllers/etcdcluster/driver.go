// Package etcdcluster manages the members of a tenant's etcd: it grows, shrinks, restores and defragments the cluster, and
// guards its volumes. It carries out the steps that the package etcd plans.
package etcdcluster

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/async"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
)

// Driver is the component.Driver of NestedEtcd.
type Driver struct {
	component.Workloads
	// Tasks runs defragmentation in the background.
	Tasks *async.Runner
}

// Watch implements component.Driver.
func (r *Driver) Watch(b *builder.Builder) {
	b.Owns(&corev1.ConfigMap{}).Owns(&corev1.Pod{}).WatchesRawSource(r.Tasks)
}

// Fetch implements component.Driver. It reads past the cache, as the status records steps that must not be taken twice.
func (r *Driver) Fetch(ctx context.Context, key client.ObjectKey, into v1alpha1.Component) error {
	err := r.Live.Get(ctx, key, into)
	if apierrors.IsNotFound(err) {
		r.Tasks.Forget(key)
	}
	return err
}

// ReleasePods implements component.Driver, and deletes nothing: a member that still ran beside its successor would share
// its identity and its volume.
func (*Driver) ReleasePods(context.Context, *component.Run, health.Observation) error { return nil }

// Sync implements component.Driver. It guards etcd's claims whatever else fails or has to wait, and runs its members.
func (r *Driver) Sync(ctx context.Context, run *component.Run) error {
	c, err := r.observe(ctx, run.Component.(*v1alpha1.NestedEtcd))
	if err != nil {
		return err
	}
	defer c.close()
	guardErr := errors.Join(r.guardClaims(ctx, run, c), r.guardDiskless(ctx, run, c))
	if err := r.ChooseTemplate(ctx, run); err != nil || run.OtherBuild {
		return errors.Join(guardErr, err, r.ScaleFromZero(ctx, run, c.size()))
	}
	return errors.Join(guardErr, r.runMembers(ctx, run, c))
}
