package controllers

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func TestASleepThatKeepsPodsEndsWhenTheyNeedIt(t *testing.T) {
	f := newFixture(t)
	f.create(f.withNestedCluster)
	f.settle()
	resumedAt := f.syncState().ResumedAt
	renewal := time.Now().Add(time.Hour).Truncate(time.Second)
	token := &corev1.Secret{ObjectMeta: f.meta("token")}
	token.Labels, token.Annotations = map[string]string{keys.Tenant: f.Namespace}, map[string]string{keys.RenewAt: renewal.UTC().Format(time.RFC3339)}
	f.Expect(f.c.Create(f.ctx, token)).To(Succeed())
	askForSleep := func(value string) {
		f.patch(f.controlPlane(), `{"metadata":{"annotations":{"`+keys.Asleep+`":"`+value+`"}}}`)
	}
	fallAsleep := func() {
		askForSleep(keys.KeepPods)
		for _, component := range []string{names.ControllerManager, names.APIServer, names.Etcd} {
			f.Eventually(f.replicasOf).WithArguments(component).Should(BeZero())
			f.runPods(f.set(component))
		}
		f.Expect(f.ledToWaker()).To(ConsistOf("demo-apiserver", "demo-apiserver-internal"))
		f.Eventually(f.syncState).Should(And(HaveField("Suspended", infrav1.SuspendedKeepingPods), HaveField("WakerPort", f.controlPlane().Status.WakerPort)))
	}
	awaitWake := func() {
		f.Eventually(f.controlPlane).ShouldNot(HaveField("Annotations", HaveKey(keys.Asleep)))
		f.settle()
		f.Eventually(f.ledToWaker).Should(BeEmpty())
		f.Expect(f.syncState()).To(And(HaveField("Suspended", BeEmpty()), HaveField("ResumedAt", resumedAt)), "no pod was stopped, so none is to be resumed")
	}
	syncerAsks := func(since metav1.Time) {
		before := get[infrav1.NestedCluster](f, f.Cluster)
		asking := before.DeepCopy()
		asking.Status.Sleep = &infrav1.SleepRecord{Since: since, WakeReason: "one of its pods has changed"}
		f.Expect(f.c.Status().Patch(f.ctx, asking, client.MergeFrom(before))).To(Succeed())
	}

	syncerReports := func(ready metav1.ConditionStatus, reason string) {
		before := get[infrav1.NestedCluster](f, f.Cluster)
		reporting := before.DeepCopy()
		conditions.Set(reporting, metav1.Condition{Type: infrav1.ReadyCondition, Status: ready, Reason: reason})
		f.Expect(f.c.Status().Patch(f.ctx, reporting, client.MergeFrom(before))).To(Succeed())
	}

	// Just after a wake, the syncer has yet to catch up.
	syncerReports(metav1.ConditionFalse, infrav1.AsleepReason)
	askForSleep(keys.KeepPods)
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.ReadyCondition, v1alpha1.StartingReason, "its NestedCluster is Ready"))
	f.Expect(f.replicasOf(names.APIServer)).To(BeEquivalentTo(1))

	syncerAsks(metav1.NewTime(time.Now().Add(-time.Hour)))
	syncerReports(metav1.ConditionTrue, infrav1.ReadyReason)
	fallAsleep()
	f.quiet()
	asleep := f.controlPlane()
	f.Expect(asleep.Status).To(And(HaveField("KeepsPods", true), HaveField("WakeAt.Time", BeTemporally("==", renewal.Add(-time.Minute)))))
	syncerAsks(asleep.Status.AsleepSince)
	awaitWake()

	f.Eventually(time.Now).Should(BeTemporally(">", asleep.Status.AsleepSince.Add(time.Second)))
	fallAsleep()
	f.Eventually(func() error {
		cp := f.controlPlane()
		cp.Status.WakeAt = metav1.NewTime(time.Now().Add(2 * time.Second))
		return f.c.Status().Update(f.ctx, cp)
	}).Should(Succeed())
	awaitWake()

	fallAsleep()
	askForSleep("true")
	f.Eventually(f.syncState).Should(HaveField("Suspended", infrav1.SuspendedAsleep))
	f.Eventually(f.ledToWaker).Should(ConsistOf("demo-apiserver"))
	f.Expect(f.conditions()).To(haveProblem(v1alpha1.AvailableCondition, v1alpha1.AsleepReason, ""))
}
