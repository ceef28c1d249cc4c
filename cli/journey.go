package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

// journey is what both clusters know of a tenant's pod.
type journey struct {
	tenant *tenant
	// unread is why there is no original.
	unread          error
	original, below *corev1.Pod
	// predecessor says that the copy of an earlier pod has the name.
	predecessor bool
	// cell is nil unless the copy is on the cell node, and empty until that has made one.
	cell *infrav1.Cell
	// The pod's last warning event in each cluster.
	warningAbove, warningBelow string
}

type stepState string

const (
	done stepState = "Done"
	held stepState = "Held"
	// over is the state of the last step of a pod that will go no further.
	over stepState = "Over"
)

type step struct {
	Name   string    `json:"step"`
	State  stepState `json:"state"`
	Detail string    `json:"detail"`
}

// steps ends with the first that the pod has not passed. A tenant that is not ready may have pods that run on.
func (j *journey) steps() []step {
	steps := []step{{"Tenant", done, because(j.tenant.status())}}
	if !j.tenant.ready() || j.original == nil {
		steps[0].State = held
	}
	switch {
	case j.unread != nil:
		return append(steps, step{"Stored", held, "It cannot be read: " + oneLine(j.unread.Error())})
	case j.original == nil:
		steps[0].Detail = "It sleeps, and has no pods until 'kubectl nested wake' or a request"
		return steps
	}
	steps = append(steps, step{"Stored", done, j.original.Namespace + "/" + j.original.Name})
	if j.original.DeletionTimestamp != nil {
		return append(steps, j.deletion())
	}
	way := []func() step{j.synced, j.scheduled, j.started, j.ready}
	if j.target() != "" {
		way = []func() step{j.inTarget, j.scheduled, j.started, j.ready}
	}
	if j.cell != nil {
		way = slices.Insert(way, 2, j.launched)
	}
	for _, next := range way {
		if steps = append(steps, next()); steps[len(steps)-1].State != done {
			break
		}
	}
	return steps
}

// target returns the one that holds the pod, if any. The original's status then stands in for the copy's.
func (j *journey) target() string {
	return targetcluster.PlacementHistoryOf(j.original).AssignedCluster()
}

func (j *journey) inTarget() step {
	return step{"Placed", done, "The target " + j.target() + " holds it"}
}

func (j *journey) deletion() step {
	s := step{Name: "Deleted", State: held}
	switch {
	case j.below != nil && j.below.DeletionTimestamp == nil:
		s.Detail = "The syncer has yet to delete the copy"
	case j.below != nil && len(j.below.Finalizers) > 0:
		s.Detail = "The copy has the finalizers " + strings.Join(j.below.Finalizers, ", ")
	case j.below != nil:
		s.Detail = fmt.Sprintf("Its containers are stopping on %s, with a grace period that ends %s", j.below.Spec.NodeName, moment(*j.below.DeletionTimestamp))
	case len(j.original.Finalizers) > 0:
		s.Detail = "It has stopped, and has the finalizers " + strings.Join(j.original.Finalizers, ", ")
	default:
		s.Detail = "It has stopped, and the syncer has yet to remove it"
	}
	return s
}

func (j *journey) synced() step {
	s := step{Name: "Synced", State: held}
	limits := meta.FindStatusCondition(j.tenant.share.Status.Conditions, infrav1.WithinLimitsCondition)
	switch refusal := lacking(j.original, corev1.PodScheduled); {
	case j.below != nil:
		s.State, s.Detail = done, j.below.Namespace+"/"+j.below.Name+" in the super cluster"
	case podspec.Finished(j.original):
		s.State, s.Detail = over, ending(j.original)
	case j.predecessor:
		s.Detail = "An earlier pod of this name has yet to stop"
	case refusal != "" || j.warningAbove != "":
		s.Detail = cmp.Or(refusal, j.warningAbove)
	case !j.tenant.ready():
		s.Detail = "Nothing goes down until the tenant is ready"
	case j.tenant.controlPlane.Spec.Scheduler != nil && j.original.Spec.NodeName == "":
		s.Detail = fmt.Sprintf("No scheduler called %q in the tenant has bound it", j.original.Spec.SchedulerName)
	case limits != nil && limits.Status == metav1.ConditionFalse:
		s.Detail = because(limits.Reason, limits.Message)
	default:
		s.Detail = "It waits in the syncer's queue"
	}
	return s
}

func (j *journey) scheduled() step {
	if node := j.below.Spec.NodeName; node != "" {
		return step{"Scheduled", done, node}
	}
	return step{"Scheduled", held, cmp.Or(lacking(j.below, corev1.PodScheduled), j.warningBelow, "It waits in the super scheduler's queue")}
}

func (j *journey) launched() step {
	s, status := step{Name: "Cell", State: held}, j.cell.Status
	s.Detail = string(cmp.Or(status.State, infrav1.CellPending))
	if status.Launch != nil && status.Instance != nil {
		s.Detail += fmt.Sprintf(", %s (%s in %s)", status.Instance.ID, status.Launch.Type, status.Launch.Zone)
	}
	switch {
	case podspec.Finished(j.below):
		s.State, s.Detail = over, ending(j.below)
	case status.State == infrav1.CellRunning:
		s.State = done
	default:
		s.Detail = because(s.Detail, cmp.Or(j.below.Status.Message, j.warningBelow))
	}
	return s
}

func (j *journey) started() step {
	s, status := step{Name: "Started", State: held}, j.below.Status
	if podspec.Finished(j.below) {
		return step{s.Name, over, ending(j.below)}
	}
	for i, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		initial := i < len(status.InitContainerStatuses)
		switch state := c.State; {
		case state.Waiting != nil:
			s.Detail = fmt.Sprintf("Container %s: %s", c.Name, because(state.Waiting.Reason, cmp.Or(state.Waiting.Message, j.warningBelow)))
		case state.Terminated != nil && state.Terminated.ExitCode != 0:
			s.Detail = fmt.Sprintf("Container %s has exited with %d: %s", c.Name, state.Terminated.ExitCode, because(state.Terminated.Reason, state.Terminated.Message))
		case state.Running != nil && initial && !c.Ready && status.Phase == corev1.PodPending:
			s.Detail = fmt.Sprintf("The init container %s runs", c.Name)
		default:
			continue
		}
		return s
	}
	if len(status.ContainerStatuses) == 0 {
		s.Detail = cmp.Or(j.warningBelow, "Its node has yet to report on it")
		return s
	}
	return step{s.Name, done, status.PodIP}
}

func (j *journey) ready() step {
	switch {
	case !podspec.Ready(j.below):
		return step{"Ready", held, because(lacking(j.below, corev1.PodReady), j.warningBelow)}
	case !podspec.Ready(j.original):
		return step{"Ready", held, "It is ready in the super cluster, and the syncer has yet to tell the tenant"}
	}
	return step{"Ready", done, "Nothing holds it"}
}

// lacking returns why a pod's condition is false, or "".
func lacking(pod *corev1.Pod, of corev1.PodConditionType) string {
	if c, _ := podspec.Condition(pod, of); c.Status == corev1.ConditionFalse {
		return because(c.Reason, c.Message)
	}
	return ""
}

func ending(pod *corev1.Pod) string {
	return because("It has "+strings.ToLower(string(pod.Status.Phase)), because(pod.Status.Reason, pod.Status.Message))
}
