package integration_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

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
	u.succeeds("sleep", "demo", "--keep-pods")
	u.Expect(u.controlPlane("demo").Annotations).To(HaveKeyWithValue(keys.Asleep, keys.KeepPods))
	u.succeeds("sleep", "demo")
	u.Expect(u.controlPlane("demo").Annotations).NotTo(HaveKeyWithValue(keys.Asleep, keys.KeepPods))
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
	backup.Status.Phase, backup.Status.Conditions = controlplanev1.BackupFailed, append(backup.Status.Conditions, isFalse("Ready", "Failed", "the disk is full"))
	u.Expect(super.Status().Update(u.ctx, backup)).To(Succeed())
	u.Eventually(waiting.exit).Should(Receive(Equal(1)))
	u.Expect(string(waiting.errOut.Contents())).To(ContainSubstring("the disk is full"))
}

func TestWakeWaitsForTheTenantAlone(t *testing.T) {
	u := newUser(t)
	u.succeeds("create", "demo")
	u.succeeds("sleep", "demo")
	waiting := u.start("wake", "demo", "--wait")
	u.Eventually(func() map[string]string { return u.controlPlane("demo").Annotations }).ShouldNot(HaveKey(keys.Asleep))
	u.succeeds("sleep", "demo")
	u.Eventually(waiting.exit).Should(Receive(Equal(1)))
	u.Expect(string(waiting.errOut.Contents())).To(ContainSubstring("put to sleep again"))

	u.setConditions(&controlplanev1.NestedControlPlane{}, isTrue("Available"))
	waiting = u.start("wake", "demo", "--wait", "--timeout=1s")
	u.Eventually(waiting.exit).Should(Receive(Equal(1)))
	u.Expect(string(waiting.errOut.Contents())).To(ContainSubstring("gave up"))
	// The Cluster is not Available.
	u.setConditions(&infrav1.NestedCluster{}, isTrue("Ready"))
	u.succeeds("wake", "demo", "--wait")
}
