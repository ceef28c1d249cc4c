package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

const (
	// startTimeout is how long a pod may take to start or stop before that counts as a problem.
	startTimeout = 20 * time.Second
	// maxDetail bounds what is quoted from a pod or an event, in bytes.
	maxDetail = 600
)

// Observation is what is known about one StatefulSet.
type Observation struct {
	Set    *appsv1.StatefulSet
	Pods   []corev1.Pod
	Claims []corev1.PersistentVolumeClaim
	// LastEvent returns an object's newest event, or the zero value. It is called only where nothing else explains.
	LastEvent func(metav1.Object) corev1.Event
	Now       time.Time
}

// Explain returns the first fault among the wanted pods, or else what is still awaited. It returns no problem when
// exactly the wanted pods exist, up to date and ready.
func (o Observation) Explain() Problem {
	var awaited Problem
	for ordinal := range *o.Set.Spec.Replicas {
		problem := o.explainName(workload.PodName(o.Set.Name, ordinal))
		if problem.Fault() {
			return problem
		}
		if awaited.Reason == "" {
			awaited = problem
		}
	}
	if awaited.Reason == "" && len(o.Pods) > int(*o.Set.Spec.Replicas) {
		return starting("Waiting for surplus pods to stop")
	}
	return awaited
}

func (o Observation) explainName(name string) Problem {
	if i := slices.IndexFunc(o.Pods, func(pod corev1.Pod) bool { return pod.Name == name }); i >= 0 {
		return o.ExplainPod(&o.Pods[i])
	}
	if event := o.LastEvent(o.Set); event.Reason == "FailedCreate" {
		return Problem{v1alpha1.PodRefusedReason, "Pod " + name + " cannot be created" + detail(event.Message)}
	}
	return starting("Waiting for pod " + name + " to start")
}

// ExplainPod returns what keeps one pod from being ready and up to date.
func (o Observation) ExplainPod(pod *corev1.Pod) Problem {
	switch {
	case pod.DeletionTimestamp != nil && o.overdue(*pod.DeletionTimestamp):
		return Problem{v1alpha1.PodNotReadyReason, "Pod " + pod.Name + " does not stop on node " + pod.Spec.NodeName}
	case pod.DeletionTimestamp != nil, podspec.Ready(pod) && !UpToDate(o.Set, pod):
		return starting("Waiting for pod " + pod.Name + " to be replaced")
	case podspec.Ready(pod):
		return Problem{}
	}
	for _, explain := range []func(*corev1.Pod) Problem{explainContainers, o.explainClaims, explainScheduling} {
		if problem := explain(pod); problem.Fault() {
			return problem
		}
	}
	if !o.overdue(pod.CreationTimestamp) {
		return starting("Waiting for pod " + pod.Name + " to start")
	}
	cause := pod.Status.Message
	if cause == "" {
		cause = o.LastEvent(pod).Message
	}
	return Problem{v1alpha1.PodNotReadyReason, "Pod " + pod.Name + " is not ready" + detail(cause)}
}

// ExplainAgentPod returns what keeps a task's or the waker's pod from running.
func ExplainAgentPod(pod *corev1.Pod) Problem {
	return cmp.Or(explainContainers(pod), explainScheduling(pod))
}

func explainContainers(pod *corev1.Pod) Problem {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if c.Ready {
			continue
		}
		if waiting := c.State.Waiting; waiting != nil {
			switch waiting.Reason {
			case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
				return Problem{v1alpha1.ImagePullFailedReason, "Pod " + pod.Name + " cannot pull " + c.Image + detail(waiting.Message)}
			case "CreateContainerConfigError", "CreateContainerError":
				return Problem{v1alpha1.PodNotReadyReason, "Pod " + pod.Name + " cannot start" + detail(waiting.Message)}
			}
		}
		exit := c.State.Terminated
		if exit == nil && (c.Started == nil || !*c.Started) {
			// Between two crashes it is the same problem; after a good start the last one no longer explains anything.
			exit = c.LastTerminationState.Terminated
		}
		if exit != nil {
			message := fmt.Sprintf("Pod %s exited with code %d (%s)", pod.Name, exit.ExitCode, exit.Reason)
			return Problem{v1alpha1.CrashingReason, message + detail(exit.Message)}
		}
	}
	return Problem{}
}

func (o Observation) explainClaims(pod *corev1.Pod) Problem {
	for _, template := range o.Set.Spec.VolumeClaimTemplates {
		name := workload.ClaimName(template, pod.Name)
		i := slices.IndexFunc(o.Claims, func(claim corev1.PersistentVolumeClaim) bool { return claim.Name == name })
		if i < 0 || o.Claims[i].Status.Phase == corev1.ClaimBound {
			continue
		}
		claim, unbound := &o.Claims[i], "Claim "+name+" has no volume"
		if claim.Spec.StorageClassName == nil && claim.Spec.VolumeName == "" {
			return Problem{v1alpha1.VolumeNotBoundReason, unbound + ": it names no StorageClass and the cluster has no default one"}
		}
		// A claim may wait for its pod to be scheduled, and then that is the problem.
		event := o.LastEvent(claim)
		if event.Type == corev1.EventTypeWarning || (o.overdue(claim.CreationTimestamp) && event.Reason != "WaitForFirstConsumer" && event.Reason != "WaitForPodScheduled") {
			return Problem{v1alpha1.VolumeNotBoundReason, unbound + detail(event.Message)}
		}
	}
	return Problem{}
}

func explainScheduling(pod *corev1.Pod) Problem {
	if c := condition(pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse {
		return Problem{v1alpha1.UnschedulableReason, "Pod " + pod.Name + " cannot be scheduled" + detail(c.Message)}
	}
	return Problem{}
}

func (o Observation) overdue(since metav1.Time) bool {
	return o.Now.Sub(since.Time) > startTimeout
}

func starting(message string) Problem {
	return Problem{v1alpha1.StartingReason, message}
}

// detail returns the text as one line after a colon. Of a long text it keeps the end, where logs have the cause.
func detail(quoted string) string {
	quoted = strings.Join(strings.Fields(quoted), " ")
	if len(quoted) > maxDetail {
		quoted = "..." + strings.ToValidUTF8(quoted[len(quoted)-maxDetail:], "")
	}
	if quoted == "" {
		return ""
	}
	return ": " + quoted
}
