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
)

const (
	// patience is how long a pod may take to start or stop before that counts as a problem.
	patience = 20 * time.Second
	// maxDetail bounds what is quoted from a pod or an event, in bytes.
	maxDetail = 600
)

// Problem is why something is not ready, as a condition's reason and message. The zero value is no problem.
type Problem struct {
	Reason, Message string
}

// Fault reports whether the problem is more than a matter of waiting.
func (p Problem) Fault() bool {
	return !slices.Contains([]string{
		"", v1alpha1.StartingReason, v1alpha1.WaitingForComponentReason, v1alpha1.StoppedReason, v1alpha1.ResizingReason,
	}, p.Reason)
}

// Scene is what is known about one StatefulSet.
type Scene struct {
	Set    *appsv1.StatefulSet
	Pods   []corev1.Pod
	Claims []corev1.PersistentVolumeClaim
	// LastEvent returns an object's newest event, or the zero value. It is called only where nothing else explains.
	LastEvent func(metav1.Object) corev1.Event
	Now       time.Time
}

// Explain returns the first fault among the wanted pods, or else what is still awaited. It returns no problem when
// exactly the wanted pods exist, up to date and ready.
func (s Scene) Explain() Problem {
	var awaited Problem
	for ordinal := range *s.Set.Spec.Replicas {
		problem := s.explainName(workload.PodName(s.Set.Name, ordinal))
		if problem.Fault() {
			return problem
		}
		if awaited.Reason == "" {
			awaited = problem
		}
	}
	if awaited.Reason == "" && len(s.Pods) > int(*s.Set.Spec.Replicas) {
		return starting("Waiting for surplus pods to stop")
	}
	return awaited
}

func (s Scene) explainName(name string) Problem {
	if i := slices.IndexFunc(s.Pods, func(pod corev1.Pod) bool { return pod.Name == name }); i >= 0 {
		return s.ExplainPod(&s.Pods[i])
	}
	if event := s.LastEvent(s.Set); event.Reason == "FailedCreate" {
		return Problem{v1alpha1.PodRefusedReason, "Pod " + name + " cannot be created" + detail(event.Message)}
	}
	return starting("Waiting for pod " + name + " to start")
}

// ExplainPod returns what keeps one pod from being ready and up to date.
func (s Scene) ExplainPod(pod *corev1.Pod) Problem {
	switch {
	case pod.DeletionTimestamp != nil && s.overdue(*pod.DeletionTimestamp):
		return Problem{v1alpha1.PodNotReadyReason, "Pod " + pod.Name + " does not stop on node " + pod.Spec.NodeName}
	case pod.DeletionTimestamp != nil, Ready(pod) && !UpToDate(s.Set, pod):
		return starting("Waiting for pod " + pod.Name + " to be replaced")
	case Ready(pod):
		return Problem{}
	}
	for _, explain := range []func(*corev1.Pod) Problem{explainContainers, s.explainClaims, explainScheduling} {
		if problem := explain(pod); problem.Fault() {
			return problem
		}
	}
	if !s.overdue(pod.CreationTimestamp) {
		return starting("Waiting for pod " + pod.Name + " to start")
	}
	cause := pod.Status.Message
	if cause == "" {
		cause = s.LastEvent(pod).Message
	}
	return Problem{v1alpha1.PodNotReadyReason, "Pod " + pod.Name + " is not ready" + detail(cause)}
}

// ExplainHelper returns what keeps a pod that belongs to no StatefulSet from running.
func ExplainHelper(pod *corev1.Pod) Problem {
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

func (s Scene) explainClaims(pod *corev1.Pod) Problem {
	for _, template := range s.Set.Spec.VolumeClaimTemplates {
		name := workload.ClaimName(template, pod.Name)
		i := slices.IndexFunc(s.Claims, func(claim corev1.PersistentVolumeClaim) bool { return claim.Name == name })
		if i < 0 || s.Claims[i].Status.Phase == corev1.ClaimBound {
			continue
		}
		claim, unbound := &s.Claims[i], "Claim "+name+" has no volume"
		if claim.Spec.StorageClassName == nil && claim.Spec.VolumeName == "" {
			return Problem{v1alpha1.VolumeNotBoundReason, unbound + ": it names no StorageClass and the cluster has no default one"}
		}
		// A claim may wait for its pod to be scheduled, and then that is the problem.
		event := s.LastEvent(claim)
		if event.Type == corev1.EventTypeWarning || (s.overdue(claim.CreationTimestamp) && event.Reason != "WaitForFirstConsumer" && event.Reason != "WaitForPodScheduled") {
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

func (s Scene) overdue(since metav1.Time) bool {
	return s.Now.Sub(since.Time) > patience
}

func starting(message string) Problem {
	return Problem{v1alpha1.StartingReason, message}
}

// detail returns the text as one line after a colon. Of a long text it keeps the end, where logs have the cause.
func detail(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > maxDetail {
		text = "..." + strings.ToValidUTF8(text[len(text)-maxDetail:], "")
	}
	if text == "" {
		return ""
	}
	return ": " + text
}
