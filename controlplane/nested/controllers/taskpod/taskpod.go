// Package taskpod runs the pods that back up, check and restore a tenant's data, and reads their results.
package taskpod

import (
	"cmp"
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/deadnode"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

const (
	// taskPause is the time between a task's failure and its next try.
	taskPause = 15 * time.Second
	// taskPendingTimeout is how long a task's pod may be pending before its last event is looked up.
	taskPendingTimeout = 10 * time.Second
)

// Outcome is how a task's pod is doing.
type Outcome struct {
	Pod               *corev1.Pod
	Succeeded, Failed bool
	// ExitCode is 0 for a pod that failed without its program, as by eviction.
	ExitCode int32
	// Message is the termination message, or what keeps the pod from running.
	Message string
	ended   time.Time
}

// Run makes sure that there is a pod for the task, and reports on it.
func Run(ctx context.Context, r reconciler.Base, owner client.Object, agent workload.Agent, name string, task workload.Task) (Outcome, error) {
	want, err := agent.Pod(name, task)
	if err != nil {
		return Outcome{}, err
	}
	hash, err := ssa.Hash(task)
	if err != nil {
		return Outcome{}, err
	}
	found, err := r.Find(ctx, owner, want)
	if err != nil {
		return Outcome{}, err
	}
	pod, exists := found.(*corev1.Pod)
	if !exists {
		want.Annotations = map[string]string{keys.Hash: hash}
		if err := controllerutil.SetControllerReference(owner, want, r.Client.Scheme()); err != nil {
			return Outcome{}, err
		}
		return Outcome{Pod: want}, r.Client.Create(ctx, want, ssa.FieldManager)
	}
	// A check only reads. Any other task might still be writing.
	if task.Action == workload.Check {
		if err := deadnode.RemovePod(ctx, r, owner, pod, agent.Placement.Tolerations); err != nil {
			return Outcome{}, err
		}
	}
	if pod.Annotations[keys.Hash] != hash || pod.DeletionTimestamp != nil {
		return Outcome{}, r.Delete(ctx, pod)
	}
	outcome := Outcome{Pod: pod, Succeeded: pod.Status.Phase == corev1.PodSucceeded, Failed: pod.Status.Phase == corev1.PodFailed, Message: pod.Status.Message}
	switch exit := health.Exit(pod, string(task.Action)); {
	case exit != nil:
		outcome.ExitCode, outcome.ended = exit.ExitCode, exit.FinishedAt.Time
		outcome.Message = health.Clip(cmp.Or(strings.TrimSpace(exit.Message), exit.Reason))
	case pod.Status.Phase == corev1.PodPending && r.Clock.Since(pod.CreationTimestamp.Time) > taskPendingTimeout:
		if outcome.Message = health.ExplainAgentPod(pod).Message; outcome.Message == "" {
			outcome.Message = health.LastEvent(ctx, r.Live, pod).Message
		}
	}
	return outcome, nil
}

// Retry deletes a pod that has failed, after a pause.
func Retry(ctx context.Context, r reconciler.Base, outcome Outcome) error {
	if !outcome.Failed || r.Clock.Since(outcome.ended) < taskPause {
		return nil
	}
	return r.Delete(ctx, outcome.Pod)
}

// Agent returns what a control plane's agents run as.
func Agent(ctx context.Context, r reconciler.Base, namespace string, settings v1alpha1.Settings) (workload.Agent, error) {
	agent := workload.Agent{Image: r.AgentImage, Images: settings.Images, Placement: settings.APIServer.Placement, Namespace: &corev1.Namespace{}}
	return agent, r.Live.Get(ctx, client.ObjectKey{Name: namespace}, agent.Namespace)
}
