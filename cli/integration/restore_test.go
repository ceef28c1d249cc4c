package integration_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

func (u *user) completedBackup(name string) *controlplanev1.NestedBackup {
	backup := &controlplanev1.NestedBackup{ObjectMeta: u.meta(name), Spec: controlplanev1.NestedBackupSpec{ClusterName: "demo"}}
	u.Expect(super.Create(u.ctx, backup)).To(Succeed())
	u.Expect(u.fails("restore", "demo", "--from", name)).To(ContainSubstring("is not completed"))
	backup.Status = controlplanev1.NestedBackupStatus{
		Phase: controlplanev1.BackupCompleted, Version: "v1.33.4", TenantID: "the-old-id", Profile: "trusted",
		Archive: &controlplanev1.Archive{Path: "a/b", Storage: controlplanev1.BackupStorage{Volume: &controlplanev1.VolumeStorage{ClaimName: "shelf"}}},
	}
	u.Expect(super.Status().Update(u.ctx, backup)).To(Succeed())
	return backup
}

func TestRestoreNeverGuesses(t *testing.T) {
	u, nestedCluster := newUser(t), &infrav1.NestedCluster{}
	u.completedBackup("monday")
	u.Expect(u.fails("restore", "other", "--from=monday")).To(ContainSubstring("--copy"))
	u.Expect(u.fails("restore", "demo", "--from=monday", "--in-place")).To(ContainSubstring("not found"))
	u.Expect(u.objects()).To(BeEmpty())

	u.succeeds("restore", "demo", "--from=monday")
	u.read("demo", nestedCluster)
	u.Expect(nestedCluster.Spec).To(And(HaveField("TenantID", "the-old-id"), HaveField("Profile", "trusted")))
	u.Expect(u.controlPlane("demo").Spec).To(And(HaveField("Version", "v1.33.4"), HaveField("Restore.BackupName", "monday")))
	u.Expect(u.fails("restore", "demo", "--from=monday")).To(ContainSubstring("--in-place"))

	u.succeeds("restore", "other", "--from=monday", "--copy")
	u.read("other", nestedCluster)
	u.Expect(nestedCluster.Spec.TenantID).To(BeEmpty())
	u.Expect(u.controlPlane("other").Spec.Restore.Copy).To(BeTrue())
}

func TestRestoreFromAFileAsPeopleSaveIt(t *testing.T) {
	u, path := newUser(t), filepath.Join(t.TempDir(), "backup.yaml")
	backup := u.completedBackup("monday")
	backup.SetGroupVersionKind(controlplanev1.GroupVersion.WithKind("NestedBackup"))
	clean, err := yaml.Marshal(backup)
	u.Expect(err).NotTo(HaveOccurred())
	with := func(text string) []string {
		u.Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
		return []string{"restore", "demo", "-f", path, "--dry-run", "-o", "yaml"}
	}
	text := string(clean)
	asJSON, err := yaml.YAMLToJSON(clean)
	u.Expect(err).NotTo(HaveOccurred())
	list := `{"apiVersion": "v1", "kind": "List", "items": [` + string(asJSON) + `]}`
	for _, saved := range []string{
		text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "---\n# ours\n---\n" + text + "---\n",
		u.asPowerShellSaves(text), u.asPowerShellSaves(string(asJSON)), list,
	} {
		u.Expect(u.prints(with(saved)...)).To(And(ContainSubstring("path: a/b"), ContainSubstring("tenantID: the-old-id")))
	}
	for _, wrong := range []string{text + "---\n" + text, "", "some words", "apiVersion: v1\nkind: ConfigMap\n"} {
		u.Expect(u.fails(with(wrong)...)).To(ContainSubstring("must hold one NestedBackup"))
	}
	u.Expect(u.fails(with(strings.Repeat("x", 2<<20))...)).To(ContainSubstring("over 1 MiB"))
}

func TestARestoredTenantHasItsSettings(t *testing.T) {
	u, cluster := newUser(t), &clusterv1.Cluster{}
	backup := u.completedBackup("monday")
	backup.Status.ServiceDomain = "team.local"
	backup.Status.ControlPlane = &runtime.RawExtension{Raw: []byte(`{
		"version": "v1.34.3", "replicas": 2, "scheduler": {}, "etcd": {"replicas": 3, "storage": {"sizeGiB": 9, "ephemeral": true}},
		"lifetime": {"deletionProtection": true}, "expose": {"extraHosts": ["demo.example.com"]}, "serviceAccountIssuer": "https://demo.example.com",
		"backup": {"schedule": "@daily", "storage": {"s3": {"bucket": "backups", "secretName": "s3"}}}}`)}
	u.Expect(super.Status().Update(u.ctx, backup)).To(Succeed())
	sized := And(HaveField("Version", "v1.33.4"), HaveField("Restore.BackupName", "monday"), HaveField("Replicas", HaveValue(BeEquivalentTo(2))),
		HaveField("Scheduler", Not(BeNil())), HaveField("Etcd.Replicas", BeEquivalentTo(3)), HaveField("Etcd.Storage.SizeGiB", BeEquivalentTo(9)))

	u.succeeds("restore", "demo", "--from=monday")
	u.Expect(u.controlPlane("demo").Spec).To(And(sized, HaveField("Lifetime.DeletionProtection", true), HaveField("Backup.Schedule", "@daily"),
		HaveField("Expose.ExtraHosts", ConsistOf(BeEquivalentTo("demo.example.com"))), HaveField("ServiceAccountIssuer", "https://demo.example.com")))
	u.read("demo", cluster)
	u.Expect(cluster.Spec.ClusterNetwork.ServiceDomain).To(Equal("team.local"))
	u.Expect(u.fails("backup", "demo")).To(ContainSubstring("encryption.secretName"))

	u.succeeds("restore", "other", "--from=monday", "--copy")
	u.Expect(u.controlPlane("other").Spec).To(And(sized, HaveField("Lifetime", BeZero()), HaveField("Backup", BeNil()),
		HaveField("Expose", BeZero()), HaveField("ServiceAccountIssuer", BeEmpty())))
}
