package podtrace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/message"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// State says whether a pod has passed a step.
type State string

const (
	// Done means that the pod has passed the step.
	Done State = "Done"
	// Held means that the pod waits at the step.
	Held State = "Held"
	// Over means that the pod has finished, and will pass no further step.
	Over State = "Over"
)

// Step is one step on a pod's way to being ready.
type Step struct {
	Name   string `json:"step"`
	State  State  `json:"state"`
	Detail string `json:"detail"`
}

// steps ends with the first step that the pod has not passed. The tenant's own step is the exception, as pods keep
// running in a tenant that is not ready.
func (p *podState) steps() []Step {
	steps := []Step{{"Tenant", Done, message.Join(p.tenant.Status())}}
	if !p.tenant.Ready() || p.original == nil {
		steps[0].State = Held
	}
	switch {
	case p.readErr != nil:
		return append(steps, Step{"Stored", Held, "It cannot be read: " + message.OneLine(p.readErr.Error())})
	case p.original == nil && p.tenant.ControlPlane.Status.KeepsPods:
		steps[0].Detail = "Its control plane sleeps, and starts no pod until 'kubectl nested wake' or a request"
		return steps
	case p.original == nil:
		steps[0].Detail = "It sleeps, and has no pods until 'kubectl nested wake' or a request"
		return steps
	}
	steps = append(steps, Step{"Stored", Done, p.original.Namespace + "/" + p.original.Name})
	if p.original.DeletionTimestamp != nil {
		return append(steps, p.deleted())
	}
	remaining := []func() Step{p.synced, p.scheduled, p.started, p.ready}
	if p.target() != "" {
		remaining[0] = p.placed
	}
	if p.cell != nil {
		remaining = slices.Insert(remaining, 2, p.launched)
	}
	for _, evaluate := range remaining {
		step := evaluate()
		steps = append(steps, step)
		if step.State != Done {
			break
		}
	}
	return steps
}

func (p *podState) placed() Step {
	return Step{"Placed", Done, "It is assigned to the target " + p.target()}
}

func (p *podState) deleted() Step {
	s := Step{Name: "Deleted", State: Held}
	switch {
	case p.superPod != nil && p.superPod.DeletionTimestamp == nil:
		s.Detail = "The syncer has yet to delete the copy"
	case p.superPod != nil && len(p.superPod.Finalizers) > 0:
		s.Detail = "The copy has the finalizers " + strings.Join(p.superPod.Finalizers, ", ")
	case p.superPod != nil:
		s.Detail = fmt.Sprintf("Its containers are stopping on %s, with a grace period that ends %s", p.superPod.Spec.NodeName, message.Time(p.superPod.DeletionTimestamp.Time))
	case len(p.original.Finalizers) > 0:
		s.Detail = "It has stopped, and has the finalizers " + strings.Join(p.original.Finalizers, ", ")
	default:
		s.Detail = "It has stopped, and the syncer has yet to remove it"
	}
	return s
}

func (p *podState) synced() Step {
	s := Step{Name: "Synced", State: Held}
	limits := meta.FindStatusCondition(p.tenant.NestedCluster.Status.Conditions, infrav1.WithinLimitsCondition)
	refusal := whyFalse(p.original, corev1.PodScheduled)
	switch {
	case p.superPod != nil:
		s.State, s.Detail = Done, p.superPod.Namespace+"/"+p.superPod.Name+" in the super cluster"
	case podspec.Finished(p.original):
		s.State, s.Detail = Over, finalPhase(p.original)
	case p.staleCopy:
		s.Detail = "An earlier pod of this name has yet to stop"
	case refusal != "" || p.tenantWarning != "":
		s.Detail = cmp.Or(refusal, p.tenantWarning)
	case !p.tenant.Ready():
		s.Detail = "Nothing is synced until the tenant is ready"
	case p.tenant.ControlPlane.Spec.Scheduler != nil && p.original.Spec.NodeName == "":
		s.Detail = fmt.Sprintf("No scheduler called %q in the tenant has bound it", p.original.Spec.SchedulerName)
	case limits != nil && limits.Status == metav1.ConditionFalse:
		s.Detail = message.Join(limits.Reason, limits.Message)
	default:
		s.Detail = "It waits in the syncer's queue"
	}
	return s
}

func (p *podState) scheduled() Step {
	if node := p.superPod.Spec.NodeName; node != "" {
		return Step{"Scheduled", Done, node}
	}
	return Step{"Scheduled", Held, cmp.Or(whyFalse(p.superPod, corev1.PodScheduled), p.superWarning, "It waits in the super scheduler's queue")}
}

func (p *podState) launched() Step {
	status := p.cell.Status
	s := Step{Name: "Cell", State: Held, Detail: string(cmp.Or(status.State, infrav1.CellPending))}
	if status.Launch != nil && status.Instance != nil {
		s.Detail += fmt.Sprintf(", %s (%s in %s)", status.Instance.ID, status.Launch.Type, status.Launch.Zone)
	}
	switch {
	case podspec.Finished(p.superPod):
		s.State, s.Detail = Over, finalPhase(p.superPod)
	case status.State == infrav1.CellRunning:
		s.State = Done
	default:
		s.Detail = message.Join(s.Detail, cmp.Or(p.superPod.Status.Message, p.superWarning))
	}
	return s
}

func (p *podState) started() Step {
	s, status := Step{Name: "Started", State: Held}, p.superPod.Status
	if podspec.Finished(p.superPod) {
		return Step{s.Name, Over, finalPhase(p.superPod)}
	}
	for i, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		isInit := i < len(status.InitContainerStatuses)
		switch state := c.State; {
		case state.Waiting != nil:
			s.Detail = fmt.Sprintf("Container %s: %s", c.Name, message.Join(state.Waiting.Reason, cmp.Or(state.Waiting.Message, p.superWarning)))
		case state.Terminated != nil && state.Terminated.ExitCode != 0:
			s.Detail = fmt.Sprintf("Container %s has exited with %d: %s", c.Name, state.Terminated.ExitCode, message.Join(state.Terminated.Reason, state.Terminated.Message))
		case state.Running != nil && isInit && !c.Ready && status.Phase == corev1.PodPending:
			s.Detail = fmt.Sprintf("The init container %s runs", c.Name)
		default:
			continue
		}
		return s
	}
	if len(status.ContainerStatuses) == 0 {
		s.Detail = cmp.Or(p.superWarning, "Its node has yet to report on it")
		return s
	}
	return Step{s.Name, Done, status.PodIP}
}

func (p *podState) ready() Step {
	switch {
	case !podspec.Ready(p.superPod):
		return Step{"Ready", Held, message.Join(whyFalse(p.superPod, corev1.PodReady), p.superWarning)}
	case !podspec.Ready(p.original):
		return Step{"Ready", Held, "It is ready in the super cluster, and the syncer has yet to tell the tenant"}
	}
	return Step{"Ready", Done, "Nothing holds it"}
}

// whyFalse returns the reason and message of a pod's condition, or "" unless the condition is false.
func whyFalse(pod *corev1.Pod, conditionType corev1.PodConditionType) string {
	if c, _ := podspec.Condition(pod, conditionType); c.Status == corev1.ConditionFalse {
		return message.Join(c.Reason, c.Message)
	}
	return ""
}

// finalPhase says how a finished pod has ended.
func finalPhase(pod *corev1.Pod) string {
	return message.Join("It has "+strings.ToLower(string(pod.Status.Phase)), message.Join(pod.Status.Reason, pod.Status.Message))
}
