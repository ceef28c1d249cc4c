package integration_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

func TestEveryChangeCanBeADryRun(t *testing.T) {
	u := newUser(t)
	u.succeeds("create", "demo")
	before := u.controlPlane("demo").ResourceVersion
	for _, command := range []string{"delete", "sleep", "wake", "rotate --ca", "backup --claim=shelf"} {
		u.Expect(u.prints(strings.Fields(command + " demo --wait --dry-run")...)).To(HaveSuffix(" (dry run)\n"))
		u.Expect(u.prints(strings.Fields(command + " demo --wait --dry-run=server")...)).To(HaveSuffix(" (server dry run)\n"))
	}
	u.Expect(u.fails("backup", "demo", "--claim=shelf", "--name=Not_One", "--dry-run=server")).To(ContainSubstring("metadata.name"))
	var backups controlplanev1.NestedBackupList
	u.Expect(super.List(u.ctx, &backups)).To(Succeed())
	u.Expect(backups.Items).NotTo(ContainElement(HaveField("Namespace", u.namespace)))
	u.Expect(u.objects()).To(HaveLen(3))
	u.Expect(u.controlPlane("demo").ResourceVersion).To(Equal(before))
}
