package component

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/deadnode"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
)

// Driver is the part of the controller that differs between etcd and the stateless components.
type Driver interface {
	// Watch adds the driver's own sources of events.
	Watch(b *builder.Builder)
	// Fetch reads the component at the start of a reconcile.
	Fetch(ctx context.Context, key client.ObjectKey, into v1alpha1.Component) error
	// Sync applies the workload.
	Sync(ctx context.Context, run *Run) error
	// ReleasePods deletes the pods on dead nodes that are safe to replace.
	ReleasePods(ctx context.Context, run *Run, observed health.Observation) error
}

// Stateless is the Driver of the API server, the controller manager and the scheduler.
type Stateless struct {
	Workloads
}

// Watch implements Driver.
func (Stateless) Watch(*builder.Builder) {}

// Fetch implements Driver.
func (r Stateless) Fetch(ctx context.Context, key client.ObjectKey, into v1alpha1.Component) error {
	return r.Client.Get(ctx, key, into)
}

// Sync implements Driver.
func (r Stateless) Sync(ctx context.Context, run *Run) error {
	replicas := *run.StatefulSet.Spec.Replicas
	if err := r.ChooseTemplate(ctx, run); err != nil || run.OtherBuild {
		return errors.Join(err, r.ScaleFromZero(ctx, run, replicas))
	}
	if run.Component.CommonSpec().Stopped {
		run.StatefulSet.Spec.Replicas = new(int32(0))
	}
	return r.ApplyWorkload(ctx, run)
}

// ReleasePods implements Driver.
func (r Stateless) ReleasePods(ctx context.Context, run *Run, observed health.Observation) error {
	var errs []error
	for i := range observed.Pods {
		if pod := &observed.Pods[i]; metav1.IsControlledBy(pod, observed.Set) {
			errs = append(errs, deadnode.RemovePod(ctx, r.Base, run.Component, pod, run.Component.CommonSpec().Placement.Tolerations))
		}
	}
	return errors.Join(errs...)
}
