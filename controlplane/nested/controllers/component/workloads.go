package component

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Workloads has the steps from which a Driver applies a component's StatefulSet.
type Workloads struct {
	reconciler.Base
}

// ChooseTemplate patches the wanted pod template, or takes the server's where that has to stay.
func (r Workloads) ChooseTemplate(ctx context.Context, run *Run) (err error) {
	spec := run.Component.CommonSpec()
	// The rollout budget has not yet let the control plane move to this build.
	if spec.ProviderBuild != r.Build {
		if run.OtherBuild, err = r.keepTemplate(ctx, run.Component, run.StatefulSet); run.OtherBuild || err != nil {
			return err
		}
	}
	if err = run.Patch(spec.Patch); err != nil {
		_, _ = r.keepTemplate(ctx, run.Component, run.StatefulSet) // The status then tells of the pods that there are.
	}
	return err
}

// ApplyWorkload applies the Services, the StatefulSet and its PodDisruptionBudget.
func (r Workloads) ApplyWorkload(ctx context.Context, run *Run) error {
	set := run.StatefulSet
	hash, err := ssa.Hash(set.Spec.Template)
	if err != nil {
		return err
	}
	set.Spec.Template.Annotations[keys.Hash] = hash
	for _, service := range run.Services {
		if err := r.Apply(ctx, run.Component, service); err != nil {
			return err
		}
	}
	if err := r.checkClaims(ctx, set); err != nil {
		return err
	}
	if err := r.Apply(ctx, run.Component, set); err != nil {
		return err
	}
	// A budget for one pod could only block drains, or allow everything.
	if *set.Spec.Replicas > 1 {
		return r.Apply(ctx, run.Component, workload.Budget(set))
	}
	return r.Remove(ctx, run.Component, workload.Budget(set))
}

// keepTemplate replaces set with the server's, and reports whether there is one.
func (r Workloads) keepTemplate(ctx context.Context, owner metav1.Object, set *appsv1.StatefulSet) (bool, error) {
	live, err := r.Find(ctx, owner, set)
	if live != nil {
		*set = *live.(*appsv1.StatefulSet)
	}
	return live != nil, err
}

// checkClaims refuses a claim that is someone else's, which a StatefulSet would mount for its name alone.
func (r Workloads) checkClaims(ctx context.Context, set *appsv1.StatefulSet) error {
	for _, template := range set.Spec.VolumeClaimTemplates {
		for ordinal := range *set.Spec.Replicas {
			claim := &corev1.PersistentVolumeClaim{}
			key := client.ObjectKey{Namespace: set.Namespace, Name: workload.ClaimName(template, workload.PodName(set.Name, ordinal))}
			err := r.Get(ctx, key, claim)
			if client.IgnoreNotFound(err) != nil {
				return err
			}
			if err == nil && !labels.SelectorFromSet(set.Spec.Selector.MatchLabels).Matches(labels.Set(claim.Labels)) {
				return &ssa.TakenError{Kind: "PersistentVolumeClaim", Name: key.Name}
			}
		}
	}
	return nil
}

// SaveStatus writes the component's status.
func (r Workloads) SaveStatus(ctx context.Context, run *Run) error {
	// The reply would replace what the caller has pointers into.
	sent := run.Component.DeepCopyObject().(v1alpha1.Component)
	if err := r.PatchStatus(ctx, run.saved, sent); err != nil {
		return err
	}
	run.Component.SetResourceVersion(sent.GetResourceVersion())
	run.saved = sent
	return nil
}

// ScaleFromZero scales up another build's StatefulSet and leaves its template alone. A tenant that slept through an
// upgrade can then wake although something keeps it from moving to this build.
func (r Workloads) ScaleFromZero(ctx context.Context, run *Run, replicas int32) error {
	set, status := run.StatefulSet, run.Component.CommonStatus()
	if !run.OtherBuild || *set.Spec.Replicas > 0 || run.Component.CommonSpec().Stopped || status.Etcd.Seeding != nil {
		return nil
	}
	before := set.DeepCopy()
	set.Spec.Replicas = &replicas
	return r.Client.Patch(ctx, set, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), ssa.FieldManager)
}
