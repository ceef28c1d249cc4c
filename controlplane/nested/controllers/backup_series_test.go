package controllers

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/agent"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/backup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/restore"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const yearly = `{backup: {schedule: "0 3 1 1 *", keep: 1, storage: {volume: {claimName: shelf}}}}`

// beginScheduled makes a backup as the schedule does.
func (f *fixture) beginScheduled(name string) *v1alpha1.NestedBackup {
	backup := &v1alpha1.NestedBackup{ObjectMeta: f.meta(name), Spec: v1alpha1.NestedBackupSpec{ClusterName: f.Cluster}}
	backup.Labels = map[string]string{keys.Scheduled: "true"}
	f.Expect(f.c.Create(f.ctx, backup)).To(Succeed())
	return backup
}

func (f *fixture) backup(name string) *v1alpha1.NestedBackup {
	return get[v1alpha1.NestedBackup](f, name)
}

// completeScheduled takes a backup that finds one cluster in etcd. Names must sort as the backups were taken.
func (f *fixture) completeScheduled(name, identity string) {
	f.THelper()
	f.endTask(backup.TaskPod(f.beginScheduled(name)).Name, workload.Backup, 0, strings.Replace(receipt, "one", identity, 1))
	f.Eventually(f.backup).WithArguments(name).Should(HaveField("Status.Phase", v1alpha1.BackupCompleted))
}

func TestBackupsOfAnEmptiedEtcdPushOutNoGoodOne(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.change(yearly)
	f.settle()
	f.completeScheduled("a", "good")
	f.completeScheduled("b", "empty")
	f.completeScheduled("c", "empty")
	f.Eventually(f.backup).WithArguments("b").Should(HaveField("DeletionTimestamp", Not(BeNil())))
	f.quiet()
	f.Expect(f.backup("a")).To(And(HaveField("DeletionTimestamp", BeNil()), HaveField("Spec.DeletionPolicy", BeEmpty())))
	f.Expect(f.conditions()).To(haveCondition(v1alpha1.BackedUpCondition, metav1.ConditionTrue, HaveField("Message", HaveSuffix("until you delete them: a"))))
}

func TestABackupThatIsToBeRestoredIsNotPruned(t *testing.T) {
	for name, request := range map[string]func(*v1alpha1.NestedBackup) string{
		"by name": func(b *v1alpha1.NestedBackup) string { return "{backupName: " + b.Name + "}" },
		"by path": func(b *v1alpha1.NestedBackup) string {
			return "{archive: {storage: {volume: {claimName: shelf}}, path: " + b.Status.Archive.Path + "}}"
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.create()
			f.change(yearly)
			f.change("{backup: {keep: 3}}")
			f.settle()
			for _, name := range []string{"a", "b", "c"} {
				f.completeScheduled(name, "good")
			}
			f.change("{backup: {keep: 1}, restore: " + request(f.backup("b")) + "}")
			f.Eventually(f.backup).WithArguments("a").Should(HaveField("DeletionTimestamp", Not(BeNil())))
			f.endTask(f.Name(restore.CheckPod), workload.Check, agent.Unusable, "it is encrypted to another key")
			f.Eventually(f.controlPlane).Should(HaveField("Status.Restore.Phase", v1alpha1.Refused))
			f.quiet()
			f.Expect(f.backup("b").DeletionTimestamp).To(BeNil())

			f.change("{restore: null}")
			f.Eventually(f.backup).WithArguments("b").Should(HaveField("DeletionTimestamp", Not(BeNil())))
		})
	}
}

func TestATenantThatComesBackPrunesOnlyAfterABackupOfItsOwn(t *testing.T) {
	f := newFixture(t)
	// The first is as an earlier release left it.
	for i, data := range []*v1alpha1.BackupData{nil, {Identity: "good"}} {
		name := fmt.Sprint("a", i)
		f.beginScheduled(name)
		f.Eventually(func() error {
			backup := f.backup(name)
			backup.Status.Phase, backup.Status.CompletedAt, backup.Status.Data = v1alpha1.BackupCompleted, metav1.Now(), data
			backup.Status.Archive = &v1alpha1.Archive{Path: name, Storage: v1alpha1.BackupStorage{Volume: &v1alpha1.VolumeStorage{ClaimName: "shelf"}}}
			return f.c.Status().Update(f.ctx, backup)
		}).Should(Succeed())
	}
	// Times have whole seconds.
	f.Eventually(time.Now).Should(BeTemporally(">", f.backup("a1").CreationTimestamp.Add(time.Second)))
	f.create()
	f.change(yearly)
	f.settle()
	f.quiet()
	f.Expect(f.backups()).To(And(HaveLen(2), HaveEach(HaveField("DeletionTimestamp", BeNil()))))

	f.completeScheduled("b", "good")
	f.Eventually(f.backup).WithArguments("a0").Should(HaveField("DeletionTimestamp", Not(BeNil())))
}

func TestTheScheduleStandsStillForAReplacedCluster(t *testing.T) {
	f := newFixture(t)
	f.create(f.withNestedCluster)
	f.change(yearly)
	f.settle()
	nested := func() *infrav1.NestedCluster { return get[infrav1.NestedCluster](f, f.Cluster) }
	f.patch(nested(), `{"metadata":{"annotations":{"`+keys.Identity+`":"known"}}}`)
	pod := backup.TaskPod(f.beginScheduled("a")).Name
	f.Eventually(func() []string { return get[corev1.Pod](f, pod).Spec.Containers[0].Command }).
		Should(ContainElement(ContainSubstring(`"identity":"known"`)), "the pod checks the data before the syncer has")
	f.endTask(pod, workload.Backup, 0, receipt)

	f.Eventually(func() error {
		replaced := nested()
		conditions.Set(replaced, metav1.Condition{Type: infrav1.ReadyCondition, Status: metav1.ConditionFalse, Reason: infrav1.ReplacedReason})
		return f.c.Status().Update(f.ctx, replaced)
	}).Should(Succeed())
	f.Eventually(func() []metav1.Condition { f.reconcile(base); return f.conditions() }).
		Should(haveProblem(v1alpha1.BackedUpCondition, v1alpha1.ClusterReplacedReason, "Restore a backup"))
	f.change(`{backup: {schedule: "@every 1s"}}`)
	f.overdue()
	f.Expect(f.backups()).To(HaveLen(1))
}

// overdue waits until a schedule of every second has been due, and looked at.
func (f *fixture) overdue() {
	created := f.controlPlane().CreationTimestamp
	f.Eventually(time.Now).Should(BeTemporally(">", created.Add(2*time.Second)))
	f.quiet()
}

func TestABucketWithNoKeyIsNeitherWrittenNorPruned(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.change("{backup: {keep: 1, storage: {s3: {bucket: backups, secretName: s3}, encryption: {secretName: key}}}}")
	f.settle()
	f.completeScheduled("a", "good")
	f.completeScheduled("b", "good")
	f.Expect(f.backup("a").Status.Archive.Path).To(HaveSuffix(".tar.gz.age"))

	f.change(`{backup: {schedule: "@every 1s", storage: {encryption: null}}}`)
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.BackedUpCondition, v1alpha1.NoEncryptionKeyReason, "encryption.secretName"))
	f.change("{replicas: 2}")
	f.settle()
	f.overdue()
	f.Expect(f.backups()).To(And(HaveLen(2), HaveEach(HaveField("DeletionTimestamp", BeNil()))))

	f.beginScheduled("c")
	f.Eventually(f.backup).WithArguments("c").Should(HaveField("Status", And(
		HaveField("Archive", BeNil()), HaveField("Conditions", haveProblem(v1alpha1.ReadyCondition, "Failed", "plain text")))))

	for _, vague := range []string{"{}", "{disabled: false}", "{disabled: true, secretName: key}"} {
		f.Expect(f.tryChange("{backup: {storage: {encryption: "+vague+"}}}")).To(MatchError(ContainSubstring("give secretName")), vague)
	}
	f.change("{backup: {storage: {encryption: {disabled: true}}}}")
	f.Eventually(f.backups).Should(ContainElement(And(HaveField("Name", HavePrefix("demo-")), HaveField("Status.Phase", v1alpha1.BackupRunning))))
}

func TestABackupRecordsTheSettings(t *testing.T) {
	f := newFixture(t)
	f.create(func(cluster *clusterv1.Cluster, _ *v1alpha1.NestedControlPlane) {
		cluster.Spec.ClusterNetwork.ServiceDomain = "team.local"
	})
	f.change(yearly)
	f.change(`{lifetime: {deletionProtection: true}, expose: {extraHosts: [demo.example.com]}, rollout: {after: "2020-01-01T00:00:00Z"}}`)
	f.settle()
	f.completeScheduled("a", "good")
	recorded := HaveField("Status", And(HaveField("ServiceDomain", "team.local"), HaveField("ControlPlane", HaveValue(HaveField("Raw", And(
		ContainSubstring(`"deletionProtection":true`), ContainSubstring("demo.example.com"), ContainSubstring("shelf"),
		Not(ContainSubstring("rollout")), Not(ContainSubstring("controlPlaneEndpoint"))))))))
	backup := f.backup("a")
	f.Expect(backup).To(recorded)

	// As an earlier release left it.
	backup.Status.ControlPlane, backup.Status.ServiceDomain = nil, ""
	f.Expect(f.c.Status().Update(f.ctx, backup)).To(Succeed())
	f.Eventually(f.backup).WithArguments("a").Should(recorded)
}

func TestAScheduledBackupTakesNoDataThatLostWrites(t *testing.T) {
	f := newFixture(t)
	f.create(f.withNestedCluster)
	f.change(yearly)
	f.settle()
	nested := get[infrav1.NestedCluster](f, f.Cluster)
	f.patch(nested, `{"metadata":{"annotations":{"`+keys.Identity+`":"known"}},"spec":{"dataLossDetected":true}}`)
	f.Eventually(func() (bool, error) {
		err := base.Client.Get(f.ctx, f.key(f.Cluster), nested)
		return nested.HasLostData(), err
	}).Should(BeTrue())
	f.beginScheduled("a")
	f.Eventually(f.backup).WithArguments("a").Should(HaveField("Status.Phase", v1alpha1.BackupFailed))
}
