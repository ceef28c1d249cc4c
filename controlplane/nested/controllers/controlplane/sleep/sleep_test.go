package sleep

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
)

func TestNoTwoControlPlanesHaveOnePort(t *testing.T) {
	g, ports := NewWithT(t), &Ports{}
	assign := func(name string, recorded int32) int32 {
		port, err := ports.assign(client.ObjectKey{Name: name}, recorded, func() ([]v1alpha1.NestedControlPlane, error) {
			return []v1alpha1.NestedControlPlane{{ObjectMeta: metav1.ObjectMeta{Name: "old"}, Status: v1alpha1.NestedControlPlaneStatus{WakerPort: firstPort}}}, nil
		})
		g.Expect(err).NotTo(HaveOccurred())
		return port
	}
	g.Expect(assign("restored", firstPort)).To(BeNumerically(">", firstPort))
	g.Expect(assign("old", firstPort)).To(BeEquivalentTo(firstPort))

	for port := int32(firstPort); port < firstPort+portCount; port++ {
		if _, taken := ports.holders[port]; !taken {
			ports.holders[port] = client.ObjectKey{Name: "another"}
		}
	}
	g.Expect(assign("new", 0)).To(BeZero())
	ports.Release(client.ObjectKey{Name: "old"})
	g.Expect(assign("new", 0)).To(BeEquivalentTo(firstPort))
}

func TestAWakerThatHasRestartedKeepsATenantAwake(t *testing.T) {
	for name, c := range map[string]struct{ watched, serverAge, want time.Duration }{
		"it saw the server start":    {time.Hour, time.Hour, time.Minute},
		"a shell may be open":        {time.Hour, 2 * time.Hour, 0},
		"no stream would count, now": {waker.MaxStream, 24 * time.Hour, time.Minute},
	} {
		NewWithT(t).Expect(knownIdle(waker.State{Idle: time.Minute, Watched: c.watched}, c.serverAge)).To(Equal(c.want), name)
	}
}

func TestWhenACronJobIsNextDue(t *testing.T) {
	at := func(clock string) time.Time {
		parsed, _ := time.Parse(time.DateTime, "2027-01-04 "+clock)
		return parsed
	}
	for name, c := range map[string]struct {
		spec      batchv1.CronJobSpec
		last, due string
	}{
		"hourly":                {batchv1.CronJobSpec{Schedule: "0 * * * *"}, "12:00:00", "13:00:00"},
		"about to be started":   {batchv1.CronJobSpec{Schedule: "0 * * * *"}, "11:00:00", "12:00:00"},
		"a run that was missed": {batchv1.CronJobSpec{Schedule: "30 * * * *"}, "10:30:00", "12:30:00"},
		"in a zone":             {batchv1.CronJobSpec{Schedule: "0 15 * * *", TimeZone: new("Europe/Berlin")}, "01:00:00", "14:00:00"},
		"by interval":           {batchv1.CronJobSpec{Schedule: "@every 2h"}, "11:10:00", "13:10:00"},
		"suspended":             {batchv1.CronJobSpec{Schedule: "0 * * * *", Suspend: new(true)}, "12:00:00", "never"},
		"on no date":            {batchv1.CronJobSpec{Schedule: "0 0 31 2 *"}, "12:00:00", "never"},
		"only a zone":           {batchv1.CronJobSpec{Schedule: "TZ=UTC"}, "12:00:00", "never"},
	} {
		job := &batchv1.CronJob{Spec: c.spec, Status: batchv1.CronJobStatus{LastScheduleTime: new(metav1.NewTime(at(c.last)))}}
		NewWithT(t).Expect(nextRun(job, at("12:00:10")).Equal(at(c.due))).To(BeTrue(), name)
	}
}
