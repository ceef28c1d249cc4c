package controllers

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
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
	maxReply           = 16 << 20
)

// taskOutcome is how a task's pod is doing.
type taskOutcome struct {
	pod               *corev1.Pod
	succeeded, failed bool
	// exitCode is 0 for a pod that failed without its program, as by eviction.
	exitCode int32
	// message is the termination message, or what keeps the pod from running.
	message string
	ended   time.Time
}

// runTask makes sure that there is a pod for the task, and reports on it.
func (r reconciler) runTask(ctx context.Context, owner client.Object, agent workload.Agent, name string, task workload.Task) (taskOutcome, error) {
	want, err := agent.Pod(name, task)
	if err != nil {
		return taskOutcome{}, err
	}
	hash, err := ssa.Hash(task)
	if err != nil {
		return taskOutcome{}, err
	}
	found, err := r.Find(ctx, owner, want)
	if err != nil {
		return taskOutcome{}, err
	}
	pod, exists := found.(*corev1.Pod)
	if !exists {
		want.Annotations = map[string]string{keys.Hash: hash}
		if err := controllerutil.SetControllerReference(owner, want, r.Client.Scheme()); err != nil {
			return taskOutcome{}, err
		}
		return taskOutcome{pod: want}, r.Client.Create(ctx, want, ssa.FieldManager)
	}
	// A check only reads. Any other task might still be writing.
	if task.Action == workload.Check {
		if err := r.removeFromDeadNode(ctx, owner, pod, agent.Placement.Tolerations); err != nil {
			return taskOutcome{}, err
		}
	}
	if pod.Annotations[keys.Hash] != hash || pod.DeletionTimestamp != nil {
		return taskOutcome{}, r.Delete(ctx, pod)
	}
	outcome := taskOutcome{pod: pod, succeeded: pod.Status.Phase == corev1.PodSucceeded, failed: pod.Status.Phase == corev1.PodFailed, message: pod.Status.Message}
	switch exit := health.Exit(pod, string(task.Action)); {
	case exit != nil:
		outcome.exitCode, outcome.ended = exit.ExitCode, exit.FinishedAt.Time
		outcome.message = health.Clip(cmp.Or(strings.TrimSpace(exit.Message), exit.Reason))
	case pod.Status.Phase == corev1.PodPending && r.Clock.Since(pod.CreationTimestamp.Time) > taskPendingTimeout:
		if outcome.message = health.ExplainAgentPod(pod).Message; outcome.message == "" {
			outcome.message = r.lastEvent(ctx, pod).Message
		}
	}
	return outcome, nil
}

// retryTask deletes a pod that has failed, after a pause.
func (r reconciler) retryTask(ctx context.Context, outcome taskOutcome) error {
	if !outcome.failed || r.Clock.Since(outcome.ended) < taskPause {
		return nil
	}
	return r.Delete(ctx, outcome.pod)
}

// agentOf returns what a control plane's agents run as.
func (r reconciler) agentOf(ctx context.Context, namespace string, settings v1alpha1.Settings) (workload.Agent, error) {
	agent := workload.Agent{Image: r.AgentImage, Images: settings.Images, Placement: settings.APIServer.Placement, Namespace: &corev1.Namespace{}}
	return agent, r.Live.Get(ctx, client.ObjectKey{Name: namespace}, agent.Namespace)
}

// askAgent gets a reply in JSON from an agent's pod. Every agent's certificate names localhost.
func askAgent[T any](ctx context.Context, config *tls.Config, pod *corev1.Pod, path string) (T, error) {
	var reply T
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(workload.AgentPort))+path, nil)
	if err != nil {
		return reply, err
	}
	config = config.Clone()
	config.ServerName = "localhost"
	transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: askTimeout}).DialContext}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return reply, fmt.Errorf("the manager cannot reach the pod %s: %w", pod.Name, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("the pod %s answers %s", pod.Name, response.Status)
	}
	return reply, json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(&reply)
}

// ownObject returns the metadata by which one of a control plane's objects is looked up.
func (s *scope) ownObject(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.tenant.Namespace, Name: name}
}
