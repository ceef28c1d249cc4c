package controllers

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
)

// observe gathers what is known about a component's pods.
func (r *componentReconciler) observe(ctx context.Context, component v1alpha1.Component, set *appsv1.StatefulSet) (health.Observation, error) {
	pods, claims := &corev1.PodList{}, &corev1.PersistentVolumeClaimList{}
	selector := client.MatchingLabels(workload.TenantOf(component).Selector(r.kind.name))
	for _, list := range []client.ObjectList{pods, claims} {
		if err := r.Client.List(ctx, list, client.InNamespace(set.Namespace), selector); err != nil {
			return health.Observation{}, err
		}
	}
	return health.Observation{
		Set: set, Pods: pods.Items, Claims: claims.Items, Now: r.Clock.Now(),
		LastEvent: func(obj metav1.Object) corev1.Event { return r.lastEvent(ctx, obj) },
	}, nil
}

func (r reconciler) lastEvent(ctx context.Context, obj metav1.Object) corev1.Event {
	events := &corev1.EventList{}
	about := client.MatchingFields{"involvedObject.uid": string(obj.GetUID())}
	if err := r.Live.List(ctx, events, client.InNamespace(obj.GetNamespace()), about); err != nil {
		// A condition with less detail is better than none.
		ctrl.LoggerFrom(ctx).Error(err, "Cannot read events", "about", obj.GetName())
	}
	if len(events.Items) == 0 {
		return corev1.Event{}
	}
	// Times have whole seconds. Names end in the time of the first occurrence, in nanoseconds.
	return slices.MaxFunc(events.Items, func(a, b corev1.Event) int {
		return cmp.Or(lastSeen(a).Compare(lastSeen(b)), cmp.Compare(a.Name, b.Name))
	})
}

func lastSeen(event corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	}
	return event.EventTime.Time
}

// report fills in the status and returns why the component is not ready.
func (run *componentRun) report(observed health.Observation, applyErr error) health.Problem {
	component, counts := run.component, health.Count(observed.Set, observed.Pods)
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
		if run.explain != nil {
			problem = run.explain(problem)
		}
	}
	health.SetCondition(component, v1alpha1.ReadyCondition, cmp.Or(run.claimProblem, problem))
	if counts.Ready > 0 && problem.Reason != v1alpha1.QuotaExceededReason && problem.Reason != v1alpha1.StoppedReason {
		health.SetCondition(component, v1alpha1.AvailableCondition, health.Problem{})
	} else {
		health.SetCondition(component, v1alpha1.AvailableCondition, problem)
	}
	return problem
}

// replaceBroken deletes the pods that fail on an older template. A StatefulSet may wait for ever for such a pod before
// it rolls out the change that mends it.
func (r *componentReconciler) replaceBroken(ctx context.Context, observed health.Observation) error {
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
