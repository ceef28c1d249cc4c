package cli

import (
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

func TestAJourneyEndsAtWhatHoldsThePod(t *testing.T) {
	g := NewWithT(t)
	pod := func(text string) *corev1.Pod {
		p := &corev1.Pod{}
		g.Expect(yaml.UnmarshalStrict([]byte(text), p)).To(Succeed())
		return p
	}
	on := func(status string) *corev1.Pod { return pod(`{spec: {nodeName: a}, status: {` + status + `}}`) }
	tenantWith := func(change func(*tenant)) *tenant {
		t := &tenant{}
		t.cluster.Status.Conditions = []metav1.Condition{{Type: "Available", Status: "True"}}
		t.share.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: "True"}}
		change(t)
		return t
	}
	const running, deleted = `containerStatuses: [{name: c, state: {running: {}}}]`, `deletionTimestamp: "2020-01-01T00:00:00Z"`
	fresh, ready := pod(`{}`), on(running+`, conditions: [{type: Ready, status: "True"}]`)
	for want, j := range map[string]journey{
		"Tenant Held It sleeps":                  {},
		"Stored Held It cannot be read: no pod":  {unread: errors.New("no pod")},
		"Synced Held It waits in the syncer's":   {original: fresh},
		"Synced Held An earlier pod":             {original: fresh, predecessor: true},
		"Synced Held Refused: a [2J b":           {original: pod(`status: {conditions: [{type: PodScheduled, status: "False", reason: Refused, message: "a\e[2J\n b"}]}`)},
		"Synced Over It has failed: Evicted":     {original: pod(`status: {phase: Failed, reason: Evicted}`)},
		"Synced Held Nothing goes down":          {original: fresh, tenant: &tenant{}},
		`Synced Held No scheduler called "mine"`: {original: pod(`spec: {schedulerName: mine}`), tenant: tenantWith(func(t *tenant) { t.controlPlane.Spec.Scheduler = &controlplanev1.ComponentSettings{} })},
		"Synced Held Slowed": {original: fresh, tenant: tenantWith(func(t *tenant) {
			t.share.Status.Conditions = append(t.share.Status.Conditions, metav1.Condition{Type: "WithinLimits", Status: "False", Reason: "Slowed"})
		})},
		"Scheduled Held Unschedulable: full":          {original: fresh, below: pod(`status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: full}]}`)},
		"Cell Held Pending: NoCapacity":               {original: fresh, below: on(``), cell: &infrav1.Cell{}, warningBelow: "NoCapacity"},
		"Started Held Its node has yet":               {original: fresh, below: on(``), cell: &infrav1.Cell{Status: infrav1.CellStatus{State: infrav1.CellRunning}}},
		"Started Held Container c: Creating: NoMount": {original: fresh, below: on(`containerStatuses: [{name: c, state: {waiting: {reason: Creating}}}]`), warningBelow: "NoMount"},
		"Started Held Container c has exited with 3":  {original: fresh, below: on(`containerStatuses: [{name: c, state: {terminated: {exitCode: 3}}}]`)},
		"Started Held The init container i runs":      {original: fresh, below: on(`phase: Pending, initContainerStatuses: [{name: i, state: {running: {}}}]`)},
		"Started Over It has succeeded":               {original: fresh, below: on(`phase: Succeeded`)},
		"Ready Held Unhealthy":                        {original: fresh, below: on(running), warningBelow: "Unhealthy"},
		"Ready Held It is ready in the super":         {original: fresh, below: ready},
		"Ready Done":                                  {original: ready, below: ready, warningBelow: "an old one"},
		"Deleted Held The syncer has yet":             {original: pod(`metadata: {` + deleted + `}`), below: ready},
		"Deleted Held Its containers are stopping":    {original: pod(`metadata: {` + deleted + `}`), below: pod(`metadata: {` + deleted + `}`)},
		"Deleted Held It has stopped, and has the":    {original: pod(`metadata: {finalizers: [a/b], ` + deleted + `}`)},
	} {
		if j.tenant == nil {
			j.tenant = tenantWith(func(*tenant) {})
		}
		steps := j.steps()
		last := steps[len(steps)-1]
		g.Expect(fmt.Sprint(last.Name, " ", last.State, " ", last.Detail)).To(HavePrefix(want))
	}
}
