package readyevents

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

func TestOnlyNewsOfReadinessIsAnEvent(t *testing.T) {
	with := func(reason string) *infrav1.NestedCluster {
		nc := &infrav1.NestedCluster{}
		status := map[bool]metav1.ConditionStatus{true: "True", false: "False"}[reason == "Ready"]
		if reason != "" {
			nc.SetConditions([]metav1.Condition{{Type: "Ready", Status: status, Reason: reason, Message: "why"}})
		}
		return nc
	}
	for change, want := range map[string]string{
		">Starting": "", "WaitingForCluster>Starting": "", "Ready>Ready": "", "OverLimit>OverLimit": "", "Ready>": "",
		"Starting>Ready": "Normal Ready It is ready", "Ready>Asleep": "Normal Asleep why", ">ProfileNotFound": "Warning ProfileNotFound why",
	} {
		recorder := events.NewFakeRecorder(1)
		before, after, _ := strings.Cut(change, ">")
		Watcher{Recorder: recorder}.changed(with(before), with(after))
		close(recorder.Events)
		NewWithT(t).Expect(<-recorder.Events).To(Equal(want), change)
	}
}
