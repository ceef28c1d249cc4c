package component

import (
	"cmp"
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
)

// observe gathers what is known about a component's pods.
func (r *Reconciler) observe(ctx context.Context, component v1alpha1.Component, set *appsv1.StatefulSet) (health.Observation, error) {
	pods, claims := &corev1.PodList{}, &corev1.PersistentVolumeClaimList{}
	selector := client.MatchingLabels(workload.TenantOf(component).Selector(r.Kind.Name))
	for _, list := range []client.ObjectList{pods, claims} {
		if err := r.Client.List(ctx, list, client.InNamespace(set.Namespace), selector); err != nil {
			return health.Observation{}, err
		}
	}
	return health.Observation{
		Set: set, Pods: pods.Items, Claims: claims.Items, Now: r.Clock.Now(),
		LastEvent: func(obj metav1.Object) corev1.Event { return health.LastEvent(ctx, r.Live, obj) },
	}, nil
}

// report fills in the status and returns why the component is not ready.
func (run *Run) report(observed health.Observation, applyErr error) health.Problem {
	component, counts := run.Component, health.Count(observed.Set, observed.Pods)
	status := component.CommonStatus()
	status.ObservedGeneration = component.GetGeneration()
	status.Replicas, status.ReadyReplicas, status.UpToDateReplicas = &counts.Total, &counts.Ready, &counts.UpToDate
	status.Versions, status.ServedVersion = counts.Versions, health.Newer(status.ServedVersion, counts.Serving)

	problem := health.FromError(applyErr)
	if applyErr == nil {
		problem = observed.Explain()
		if component.CommonSpec().Stopped {
			problem = health.Problem{Reason: v1alpha1.StoppedReason, Message: component.GetName() + " is stopped"}
		}
		if run.Explain != nil {
			problem = run.Explain(problem)
		}
	}
	health.SetCondition(component, v1alpha1.ReadyCondition, cmp.Or(run.ClaimProblem, problem))
	if counts.Ready > 0 && problem.Reason != v1alpha1.QuotaExceededReason && problem.Reason != v1alpha1.StoppedReason {
		health.SetCondition(component, v1alpha1.AvailableCondition, health.Problem{})
	} else {
		health.SetCondition(component, v1alpha1.AvailableCondition, problem)
	}
	return problem
}

// replaceBroken deletes the pods that fail on an older template. A StatefulSet may wait for ever for such a pod before
// it rolls out the change that mends it.
func (r *Reconciler) replaceBroken(ctx context.Context, observed health.Observation) error {
	if observed.Set.Status.ObservedGeneration != observed.Set.Generation {
		return nil // Its controller might still make the successor from the old template.
	}
	for i := range observed.Pods {
		pod := &observed.Pods[i]
		if pod.DeletionTimestamp != nil || !metav1.IsControlledBy(pod, observed.Set) || health.UpToDate(observed.Set, pod) || !observed.ExplainPod(pod).Fault() {
			continue
		}
		if err := r.Client.Delete(ctx, pod, client.Preconditions{ResourceVersion: &pod.ResourceVersion}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
