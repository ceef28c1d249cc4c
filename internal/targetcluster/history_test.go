package targetcluster

import (
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

var placedAt = time.Unix(1_800_000_000, 0)

// placedByFirstRelease returns the condition as the first release wrote it.
func placedByFirstRelease(reason, message string, at time.Time) corev1.PodCondition {
	return corev1.PodCondition{
		Type: "nested.cluster.x-k8s.io/Placed", Status: corev1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(at),
	}
}

func TestAHistoryOfTheFirstReleaseIsReadAndMigrated(t *testing.T) {
	for _, c := range []struct {
		reason, message string
		want            PlacementHistory
	}{
		{"Chosen", "target/east", PlacementHistory{Targets: []string{"east"}}},
		{"Chosen", "super, target/super", PlacementHistory{Targets: []string{"", "super"}}},
		{"TriedEverywhere", "target/west, target/east, super", PlacementHistory{Targets: []string{"west", "east", ""}, Exhausted: true}},
		{"Chosen", "target/east, target/Not A Name", PlacementHistory{Targets: []string{"east", ""}}},
	} {
		t.Run(c.message, func(t *testing.T) {
			g, pod := NewWithT(t), &corev1.Pod{}
			c.want.Since = placedAt
			pod.Status.Conditions = []corev1.PodCondition{placedByFirstRelease(c.reason, c.message, placedAt)}
			g.Expect(PlacementHistoryOf(pod)).To(Equal(c.want))

			PlacementHistoryOf(pod).Record(&pod.Status)
			for i, condition := range pod.Status.Conditions {
				g.Expect(validation.IsQualifiedName(string(condition.Type))).To(BeEmpty())
				pod.Status.Conditions[i].Message = "Any words will do."
			}
			g.Expect(PlacementHistoryOf(pod)).To(Equal(c.want))
		})
	}
}

func TestALaterMoveByTheFirstReleaseCounts(t *testing.T) {
	for name, offset := range map[string]time.Duration{"the clocks agree": time.Second, "its clock is behind": -time.Minute} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{}
			PlacementHistory{Targets: []string{"east"}, Since: placedAt}.Record(&pod.Status)
			pod.Status.Conditions[1] = placedByFirstRelease("Chosen", "target/east, target/west", placedAt.Add(offset))
			NewWithT(t).Expect(PlacementHistoryOf(pod).AssignedCluster()).To(Equal("west"))
		})
	}
}

func TestRecordReplacesTheHistoryAndNothingElse(t *testing.T) {
	g, pod := NewWithT(t), &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled}}}}
	g.Expect(PlacementHistoryOf(pod).Targets).To(BeEmpty())
	PlacementHistory{Targets: []string{"west", "east"}, Since: placedAt}.Record(&pod.Status)
	history := PlacementHistory{Targets: []string{"", "east"}, Since: placedAt}
	history.Record(&pod.Status)
	g.Expect(pod.Status.Conditions).To(HaveExactElements(
		HaveField("Type", corev1.PodScheduled),
		And(HaveField("Type", BeEquivalentTo("super.nested.cluster.x-k8s.io/Assigned")), HaveField("Status", corev1.ConditionFalse)),
		And(HaveField("Type", BeEquivalentTo("east.target.nested.cluster.x-k8s.io/Assigned")), HaveField("Status", corev1.ConditionTrue)),
		Equal(placedByFirstRelease("Chosen", "super, target/east", placedAt)),
	))
	// The assigned cluster does not depend on the order of the list.
	slices.Reverse(pod.Status.Conditions)
	g.Expect(PlacementHistoryOf(pod)).To(Equal(history))
}
