package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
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

func (u *user) controlPlane(name string) *controlplanev1.NestedControlPlane {
	cp := &controlplanev1.NestedControlPlane{}
	u.read(name, cp)
	return cp
}

func TestRestoreNeverGuesses(t *testing.T) {
	u, share := newUser(t), &infrav1.NestedCluster{}
	u.completedBackup("monday")
	u.Expect(u.fails("restore", "other", "--from=monday")).To(ContainSubstring("--copy"))
	u.Expect(u.fails("restore", "demo", "--from=monday", "--in-place")).To(ContainSubstring("not found"))
	u.Expect(u.objects()).To(BeEmpty())

	u.succeeds("restore", "demo", "--from=monday")
	u.read("demo", share)
	u.Expect(share.Spec).To(And(HaveField("TenantID", "the-old-id"), HaveField("Profile", "trusted")))
	u.Expect(u.controlPlane("demo").Spec).To(And(HaveField("Version", "v1.33.4"), HaveField("Restore.BackupName", "monday")))
	u.Expect(u.fails("restore", "demo", "--from=monday")).To(ContainSubstring("--in-place"))

	u.succeeds("restore", "other", "--from=monday", "--copy")
	u.read("other", share)
	u.Expect(share.Spec.TenantID).To(BeEmpty())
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
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "---\n# ours\n---\n" + text + "---\n"} {
		u.Expect(u.prints(with(saved)...)).To(And(ContainSubstring("path: a/b"), ContainSubstring("tenantID: the-old-id")))
	}
	u.Expect(u.fails(with(text + "---\n" + text)...)).To(ContainSubstring("must hold one NestedBackup"))
	u.Expect(u.fails(with(strings.Repeat("x", 2<<20))...)).To(ContainSubstring("over 1 MiB"))
}

func TestCommandsThatChangeAControlPlane(t *testing.T) {
	u := newUser(t)
	for _, command := range [][]string{{"sleep"}, {"wake"}, {"backup"}, {"rotate", "--ca"}, {"connect"}} {
		u.Expect(u.fails(append(command, "demo")...)).To(ContainSubstring(`"demo" not found`))
	}
	u.succeeds("create", "demo")
	for args, message := range map[string]string{
		"rotate demo":                                    "--ca",
		"rotate demo --ca --overlap=-1s":                 "--overlap",
		"backup demo":                                    "no place for backups",
		"kubeconfig demo --group=a":                      "need --for",
		"kubeconfig demo --for=a --ttl=1m":               "--ttl",
		"kubeconfig demo --for=a --group=system:masters": "cluster-admin",
		"connect demo kubectl":                           "exactly one NAME",
	} {
		u.Expect(u.fails(strings.Fields(args)...)).To(ContainSubstring(message))
	}
	u.succeeds("sleep", "demo")
	u.Expect(u.controlPlane("demo").Annotations).To(HaveKey(keys.Asleep))
	u.succeeds("wake", "demo")
	u.succeeds("rotate", "demo", "--service-account-key", "--overlap=2m")
	cp := u.controlPlane("demo")
	u.Expect(cp.Annotations).NotTo(HaveKey(keys.Asleep))
	u.Expect(cp.Spec.Rotation).To(And(HaveField("OverlapSeconds", HaveValue(BeEquivalentTo(120))), HaveField("AuthoritiesAfter", BeZero()),
		HaveField("ServiceAccountKeyAfter.Time", BeTemporally(">", cp.CreationTimestamp.Time))))

	waiting := u.start("backup", "demo", "--claim=shelf", "--name=tuesday", "--wait")
	backup := &controlplanev1.NestedBackup{}
	u.read("tuesday", backup)
	backup.Status.Phase, backup.Status.Conditions = controlplanev1.BackupFailed, append(backup.Status.Conditions, lacks("Ready", "Failed", "the disk is full"))
	u.Expect(super.Status().Update(u.ctx, backup)).To(Succeed())
	u.Eventually(waiting.exit).Should(Receive(Equal(1)))
	u.Expect(string(waiting.errOut.Contents())).To(ContainSubstring("the disk is full"))
}
