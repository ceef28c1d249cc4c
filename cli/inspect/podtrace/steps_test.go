package podtrace

import (
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

func TestATraceEndsAtWhatHoldsThePod(t *testing.T) {
	g := NewWithT(t)
	pod := func(text string) *corev1.Pod {
		p := &corev1.Pod{}
		g.Expect(yaml.UnmarshalStrict([]byte(text), p)).To(Succeed())
		return p
	}
	on := func(status string) *corev1.Pod { return pod(`{spec: {nodeName: a}, status: {` + status + `}}`) }
	tenantWith := func(change func(*tenant.Tenant)) *tenant.Tenant {
		t := &tenant.Tenant{}
		t.Cluster.Status.Conditions = []metav1.Condition{{Type: "Available", Status: "True"}}
		t.NestedCluster.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: "True"}}
		change(t)
		return t
	}
	const running, deleted = `containerStatuses: [{name: c, state: {running: {}}}]`, `deletionTimestamp: "2020-01-01T00:00:00Z"`
	fresh, ready := pod(`{}`), on(running+`, conditions: [{type: Ready, status: "True"}]`)
	for want, p := range map[string]podState{
		"Tenant Held It sleeps":                  {},
		"Stored Held It cannot be read: no pod":  {readErr: errors.New("no pod")},
		"Synced Held It waits in the syncer's":   {original: fresh},
		"Synced Held An earlier pod":             {original: fresh, staleCopy: true},
		"Synced Held Refused: a [2J b":           {original: pod(`status: {conditions: [{type: PodScheduled, status: "False", reason: Refused, message: "a\e[2J\n b"}]}`)},
		"Synced Over It has failed: Evicted":     {original: pod(`status: {phase: Failed, reason: Evicted}`)},
		"Synced Held Nothing is synced":          {original: fresh, tenant: &tenant.Tenant{}},
		`Synced Held No scheduler called "mine"`: {original: pod(`spec: {schedulerName: mine}`), tenant: tenantWith(func(t *tenant.Tenant) { t.ControlPlane.Spec.Scheduler = &controlplanev1.ComponentSettings{} })},
		"Synced Held Slowed": {original: fresh, tenant: tenantWith(func(t *tenant.Tenant) {
			t.NestedCluster.Status.Conditions = append(t.NestedCluster.Status.Conditions, metav1.Condition{Type: "WithinLimits", Status: "False", Reason: "Slowed"})
		})},
		"Scheduled Held Unschedulable: full":          {original: fresh, superPod: pod(`status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: full}]}`)},
		"Cell Held Pending: NoCapacity":               {original: fresh, superPod: on(``), cell: &infrav1.Cell{}, superWarning: "NoCapacity"},
		"Started Held Its node has yet":               {original: fresh, superPod: on(``), cell: &infrav1.Cell{Status: infrav1.CellStatus{State: infrav1.CellRunning}}},
		"Started Held Container c: Creating: NoMount": {original: fresh, superPod: on(`containerStatuses: [{name: c, state: {waiting: {reason: Creating}}}]`), superWarning: "NoMount"},
		"Started Held Container c has exited with 3":  {original: fresh, superPod: on(`containerStatuses: [{name: c, state: {terminated: {exitCode: 3}}}]`)},
		"Started Held The init container i runs":      {original: fresh, superPod: on(`phase: Pending, initContainerStatuses: [{name: i, state: {running: {}}}]`)},
		"Started Over It has succeeded":               {original: fresh, superPod: on(`phase: Succeeded`)},
		"Ready Held Unhealthy":                        {original: fresh, superPod: on(running), superWarning: "Unhealthy"},
		"Ready Held It is ready in the super":         {original: fresh, superPod: ready},
		"Ready Done":                                  {original: ready, superPod: ready, superWarning: "an old one"},
		"Deleted Held The syncer has yet":             {original: pod(`metadata: {` + deleted + `}`), superPod: ready},
		"Deleted Held Its containers are stopping":    {original: pod(`metadata: {` + deleted + `}`), superPod: pod(`metadata: {` + deleted + `}`)},
		"Deleted Held It has stopped, and has the":    {original: pod(`metadata: {finalizers: [a/b], ` + deleted + `}`)},
	} {
		if p.tenant == nil {
			p.tenant = tenantWith(func(*tenant.Tenant) {})
		}
		steps := p.steps()
		last := steps[len(steps)-1]
		g.Expect(fmt.Sprint(last.Name, " ", last.State, " ", last.Detail)).To(HavePrefix(want))
	}
}
