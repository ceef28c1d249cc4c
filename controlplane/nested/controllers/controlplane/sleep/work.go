package sleep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/paging"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

const pageSize = 50

// errFound stops a search at its first match.
var errFound = errors.New("found")

// runsToCompletion selects the pods whose work sleep would cut short.
var runsToCompletion = fields.ParseSelectorOrDie("spec.restartPolicy!=Always,status.phase!=Succeeded,status.phase!=Failed")

// HasUnfinishedWork reports whether a tenant has a Job, or any other pod that runs to completion, that has yet to end.
func HasUnfinishedWork(ctx context.Context, tenant client.Reader) (bool, error) {
	pods := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
	if err := tenant.List(ctx, pods, client.MatchingFieldsSelector{Selector: runsToCompletion}, client.Limit(1)); err != nil {
		return false, fmt.Errorf("spec.sleep: looking for running pods: %w", err)
	}
	if len(pods.Items) > 0 {
		return true, nil
	}
	// A Job has no pod while it waits to try again.
	err := paging.Each(ctx, tenant, &batchv1.JobList{}, pageSize, func(job *batchv1.Job) error {
		if jobRuns(*job) {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("spec.sleep: looking for running Jobs: %w", err)
	}
	return false, nil
}

func jobRuns(job batchv1.Job) bool {
	return !ptr.Deref(job.Spec.Suspend, false) && !slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
	})
}

// hasChangingPods reports whether a tenant has an autoscaler, or a pod that has been made, been deleted or changed its readiness
// since a time.
func hasChangingPods(ctx context.Context, tenant client.Reader, since time.Time) (bool, error) {
	autoscalers := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "autoscaling/v2", Kind: "HorizontalPodAutoscalerList"}}
	err := tenant.List(ctx, autoscalers, client.Limit(1))
	if err == nil && len(autoscalers.Items) == 0 {
		err = paging.Each(ctx, tenant, &corev1.PodList{}, pageSize, func(pod *corev1.Pod) error {
			ready, _ := podspec.Condition(pod, corev1.PodReady)
			if !podspec.Finished(pod) && (pod.DeletionTimestamp != nil || pod.CreationTimestamp.After(since) || ready.LastTransitionTime.After(since)) {
				return errFound
			}
			return nil
		})
	}
	if err != nil && !errors.Is(err, errFound) {
		return false, fmt.Errorf("spec.sleep: looking for pods that change: %w", err)
	}
	return len(autoscalers.Items) > 0 || err != nil, nil
}
