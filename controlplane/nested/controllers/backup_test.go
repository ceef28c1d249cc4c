package controllers

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/agent"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/backup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/backupschedule"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

var receipt = `{"sha256":"` + strings.Repeat("a", 64) + `","size":7,"data":{"identity":"one","createdAt":1,"revision":9}}`

// endTask ends a task's pod as a kubelet would, once there is one for that action.
func (f *fixture) endTask(name string, action workload.Action, code int32, message string) {
	f.THelper()
	var pod *corev1.Pod
	f.Eventually(func() string { pod = get[corev1.Pod](f, name); return pod.Spec.Containers[0].Name }).Should(BeEquivalentTo(action))
	exit := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: message}}
	pod.Status = corev1.PodStatus{Phase: corev1.PodSucceeded, ContainerStatuses: []corev1.ContainerStatus{{Name: string(action), State: exit}}}
	if code != 0 {
		pod.Status.Phase = corev1.PodFailed
	}
	f.Expect(f.c.Status().Update(f.ctx, pod)).To(Succeed())
}

func (f *fixture) backups() []v1alpha1.NestedBackup {
	list := &v1alpha1.NestedBackupList{}
	f.Expect(f.c.List(f.ctx, list, client.InNamespace(f.Namespace))).To(Succeed())
	return list.Items
}

func TestAScheduleKeepsItsNewestBackups(t *testing.T) {
	f := newFixture(t)
	f.create(f.withNestedCluster)
	f.change(`{backup: {schedule: "CRON_TZ=Europe/Oslo 0 3 1 1 *", keep: 1, storage: {volume: {claimName: shelf}}}}`)
	f.settle()
	f.Expect(f.backups()).To(BeEmpty())
	// Each year's backup is made with a clock that is wound on, and no other controller sees that clock.
	inYear := func(years int, code int32, message string) *v1alpha1.NestedBackup {
		later, before := base, len(f.backups())
		later.Clock = clocktesting.NewFakePassiveClock(time.Now().AddDate(years, 0, 1))
		f.Eventually(func(g Gomega) {
			_, err := (&backupschedule.Reconciler{Base: later.base()}).Reconcile(f.ctx, ctrl.Request{NamespacedName: f.key(f.ControlPlane)})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(f.backups()).To(HaveLen(before + 1))
			g.Expect(f.controlPlane().Status.LastScheduledAt.Year()).To(BeNumerically(">=", time.Now().Year()+years))
		}).Should(Succeed())
		taken := &f.backups()[before]
		f.endTask(backup.TaskPod(taken).Name, workload.Backup, code, message)
		f.Eventually(func() bool { taken = get[v1alpha1.NestedBackup](f, taken.Name); return taken.Finished() }).Should(BeTrue())
		return taken
	}

	first := inYear(1, 0, receipt)
	f.Expect(first.Name).To(HaveSuffix("0101-020000"))
	f.Expect(first.Status).To(And(HaveField("Archive.SHA256", HaveLen(64)), HaveField("TenantID", f.Namespace), HaveField("Version", "v1.34.3")))
	f.Expect(first.ObjectMeta).To(And(HaveField("OwnerReferences", BeEmpty()), HaveField("Finalizers", BeEmpty())))

	inYear(2, 1, "no space left on device")
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.BackedUpCondition, "Failed", "no space left"))
	f.Expect(get[v1alpha1.NestedBackup](f, first.Name).DeletionTimestamp).To(BeNil(), "a failure pushes out no good backup")

	inYear(3, 0, receipt)
	f.endTask(backup.TaskPod(first).Name, workload.Discard, 0, "")
	f.Eventually(f.absent).WithArguments(first.Name, &v1alpha1.NestedBackup{}).Should(BeTrue())
	f.Eventually(f.conditions).Should(haveCondition(v1alpha1.BackedUpCondition, metav1.ConditionTrue))
}

const fromShelf = "{restore: {archive: {path: monday, storage: {volume: {claimName: shelf}}}}}"

func TestARefusedArchiveTouchesNothing(t *testing.T) {
	f := newFixture(t)
	f.create(f.withNestedCluster)
	f.settle()
	f.change(fromShelf)
	f.endTask("demo-restore-check", workload.Check, agent.Unusable, "it is cut short")
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.ReadyCondition, v1alpha1.RestoreRefusedReason, "it is cut short"))
	f.Expect(f.conditions()).To(haveCondition(v1alpha1.AvailableCondition, metav1.ConditionTrue))
	f.Expect(f.syncState()).To(And(HaveField("Suspended", BeEmpty()), HaveField("RestoreID", BeEmpty())))
	f.Expect(f.set(names.APIServer).Generation).To(BeEquivalentTo(1))
	f.change("{restore: null}")
	f.settle()
}

func TestTakingAnEditBackRestoresNothing(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	f.change(fromShelf)
	f.Eventually(f.controlPlane).Should(HaveField("Status.Restore.Phase", v1alpha1.Checking))
	// As if that restore had been carried out.
	id := f.controlPlane().Status.Restore.ID
	f.patch(f.controlPlane(), `{"metadata":{"annotations":{"`+keys.Restore+`":"`+id+`"}}}`)
	done := client.RawPatch(types.MergePatchType, []byte(`{"status":{"restore":{"phase":"Restored","appliedID":"`+id+`-1"}}}`))
	f.Expect(f.c.Status().Patch(f.ctx, f.controlPlane(), done)).To(Succeed())

	f.change("{restore: null}")
	f.settle()
	f.change(fromShelf)
	f.settle()
	f.Expect(f.controlPlane().Status.Restore).To(And(HaveField("Phase", v1alpha1.Restored), HaveField("AppliedID", id+"-1")))
}

func TestANewControlPlaneDoesNotStartEmptyInPlaceOfItsBackup(t *testing.T) {
	f := newFixture(t)
	f.create(func(_ *clusterv1.Cluster, cp *v1alpha1.NestedControlPlane) {
		cp.Spec.Restore = &v1alpha1.Restore{BackupName: "monday"}
	})
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.AvailableCondition, v1alpha1.RestoringReason, "no completed NestedBackup monday"))
	f.quiet()
	f.Expect(f.names(&corev1.SecretList{}, &v1alpha1.NestedEtcdList{})).To(BeEmpty())
}
