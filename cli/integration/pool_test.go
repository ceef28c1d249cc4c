package integration_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	. "github.com/onsi/gomega/gbytes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
)

func (u *user) createPool() {
	pool := &controlplanev1.TenantPool{ObjectMeta: u.meta("ci")}
	pool.Spec.Template.Spec = controlplanev1.TenantTemplateSpec{Profile: "trusted", Version: "v1.34.3"}
	u.Expect(super.Create(u.ctx, pool)).To(Succeed())
}

// answerClaim does the manager's part for the claim "mine", once that exists. With no cluster, the claim gets no tenant.
func (u *user) answerClaim(cluster string, ready metav1.Condition) *controlplanev1.TenantClaim {
	claim := &controlplanev1.TenantClaim{}
	u.read("mine", claim)
	claim.Spec.ClusterName = cluster
	u.Expect(super.Update(u.ctx, claim)).To(Succeed())
	claim.Status.Reserved, claim.Status.Conditions = cluster, []metav1.Condition{ready}
	u.Expect(super.Status().Update(u.ctx, claim)).To(Succeed())
	return claim
}

func TestEveryCommandKnowsAClaimedTenantByItsClaim(t *testing.T) {
	u := newUser(t)
	u.createPool()
	id, superNamespace := u.readyTenant()
	for _, p := range []part{&clusterv1.Cluster{}, &infrav1.NestedCluster{}, &controlplanev1.NestedControlPlane{}} {
		u.read("demo", p)
		p.SetLabels(map[string]string{keys.Pool: "ci"})
		p.SetAnnotations(map[string]string{keys.Unclaimed: u.namespace + "/demo"})
		u.Expect(super.Update(u.ctx, p)).To(Succeed())
	}
	u.Expect(words(u.prints("list"))[1]).To(HavePrefix("demo Unclaimed "))
	u.Expect(u.prints("__complete", "describe", "")).To(Equal(":4\n"))
	for _, command := range []string{"kubeconfig", "connect", "sleep", "backup"} {
		u.Expect(u.fails(command, "demo")).To(ContainSubstring("is unclaimed"), command)
	}

	c := u.start("create", "mine", "--pool", "ci", "--ttl", "1h", "--wait")
	u.Eventually(c.out).Should(Say("tenantclaim.controlplane.cluster.x-k8s.io/mine created"))
	u.Expect(u.fails("describe", "mine")).To(ContainSubstring("has no tenant yet"))
	cp := u.controlPlane("demo")
	cp.Labels[keys.Claim], cp.Annotations = "mine", nil
	u.Expect(super.Update(u.ctx, cp)).To(Succeed())
	claim := u.answerClaim("demo", isTrue("Ready"))
	u.Eventually(c.exit).Should(Receive(BeZero()))
	u.Expect(c.errOut).To(Say("kubectl nested kubeconfig mine"))
	u.Expect(claim.Spec).To(Equal(controlplanev1.TenantClaimSpec{Pool: "ci", Profile: "trusted", TTLSeconds: 3600, ClusterName: "demo"}))

	u.Expect(words(u.prints("list"))).To(HaveExactElements(HavePrefix("NAME"), HavePrefix("mine Ready ")))
	u.Expect(words(u.prints("top"))[1]).To(HavePrefix("mine "))
	u.Expect(words(u.prints("describe", "mine"))[:2]).To(Equal([]string{"Tenant " + u.namespace + "/mine Ready", "├─ Pool ci, as the Cluster demo"}))
	u.Expect(u.prints("__complete", "describe", "")).To(Equal("mine\n:4\n"))
	u.Expect(u.prints("__complete", "create", "a", "--pool", "")).To(Equal("ci\n:4\n"))
	u.Expect(clientcmd.Load([]byte(u.prints("kubeconfig", "mine")))).To(HaveField("CurrentContext", "mine-admin@mine"))
	u.Expect(u.fails("why", "mine", u.namespace+"/absent")).To(ContainSubstring(`of tenant "mine"`))
	nestedCluster := &infrav1.NestedCluster{}
	u.read("demo", nestedCluster)
	nestedCluster.Status.TenantIDClaim.Phase = infrav1.TenantIDAccepted
	u.Expect(super.Status().Update(u.ctx, nestedCluster)).To(Succeed())
	u.Expect(words(u.prints("whose", "namespace", superNamespace))[1]).To(And(HavePrefix(u.namespace+"/mine "), HaveSuffix(id)))
	u.succeeds("sleep", "mine")
	u.Expect(u.controlPlane("demo").Annotations).To(HaveKey(keys.Asleep))
	backup := &controlplanev1.NestedBackup{}
	u.succeeds("backup", "mine", "--claim=shelf", "--name=monday")
	u.read("monday", backup)
	u.Expect(backup).To(And(HaveField("Spec.ClusterName", "demo"), HaveField("Labels", HaveKeyWithValue(keys.Claim, "mine"))))

	for _, args := range []string{"create mine", "create mine --pool ci", "create demo --pool ci"} {
		u.Expect(u.fails(strings.Fields(args)...)).To(ContainSubstring("already exists"), args)
	}
	twin := &clusterv1.Cluster{ObjectMeta: u.meta("mine"), Spec: clusterv1.ClusterSpec{Paused: new(true)}}
	u.Expect(super.Create(u.ctx, twin)).To(Succeed())
	u.Expect(u.fails("delete", "mine")).To(ContainSubstring("both a Cluster and a TenantClaim"))
	u.Expect(super.Delete(u.ctx, twin)).To(Succeed())

	c = u.start("delete", "mine", "--wait")
	u.Eventually(u.objects).Should(BeEmpty())
	u.Eventually(c.errOut).Should(Say("Cluster: gone"))
	u.Expect(c.exit).NotTo(Receive(), "the claim still holds the name")
	u.Expect(super.Delete(u.ctx, claim)).To(Succeed())
	u.Eventually(c.exit).Should(Receive(BeZero()))
}

func TestAClaimThatCannotBeMet(t *testing.T) {
	u := newUser(t)
	u.createPool()
	for args, want := range map[string]string{
		"--pool ci --profile trusted": "--profile cannot be used with --pool", "--pool ci --version v1.34.3": "--version cannot",
		"--pool ci --scheduler": "--scheduler cannot", "--pool ci --issuer https://a.test": "--issuer cannot", "--pool ci --tenant-id a": "--tenant-id cannot",
		"--pool ci --ttl 1ms": "--ttl must be", "--ttl -1h": "--ttl must be", "--pool=": "spec.pool", "--pool absent": "there is no such TenantPool",
	} {
		u.Expect(u.fails(strings.Fields("create mine "+args)...)).To(ContainSubstring(want), args)
	}
	u.Expect(u.prints("create", "mine", "--pool", "ci", "--dry-run=server", "-o", "yaml")).To(And(ContainSubstring("kind: TenantClaim"), ContainSubstring("profile: trusted")))

	c := u.start("create", "mine", "--pool", "ci")
	u.answerClaim("", isFalse("Ready", controlplanev1.NameTakenReason, "the manager's words"))
	u.Eventually(c.exit).Should(Receive(Equal(1)))
	u.Expect(c.errOut).To(Say("the manager's words"))
	u.succeeds("delete", "mine", "--wait")
	impatient := u.start("create", "mine", "--pool", "ci", "--wait", "--timeout=1s")
	u.Eventually(impatient.exit).Should(Receive(Equal(1)))
	u.Expect(impatient.out).To(Say("mine created"))
	u.Expect(impatient.errOut).To(Say("is the provider's manager running"))
	u.succeeds("delete", "mine")
	u.succeeds("create", "mine", "--ttl", "90m")
	u.Expect(u.controlPlane("mine").Spec.Lifetime.TTLSeconds).To(BeEquivalentTo(5400))
}

func TestAClaimedTenantComesBackUnderItsClaimsName(t *testing.T) {
	u := newUser(t)
	claimLabels := map[string]string{keys.Pool: "ci", keys.Claim: "mine"}
	record, backup := u.record(time.Minute), u.completedBackup("monday")
	was, err := retained.Decode(record.Spec.Manifests)
	u.Expect(err).NotTo(HaveOccurred())
	was.ControlPlane.Labels, backup.Labels = claimLabels, claimLabels
	record.Spec.Manifests, err = was.Encode()
	u.Expect([]error{err, super.Update(u.ctx, record), super.Update(u.ctx, backup)}).To(HaveEach(Succeed()))
	u.Expect(words(u.prints("list", "--deleted"))[1]).To(HavePrefix("mine Kept "))

	u.Expect(u.prints("restore", "mine", "--from=monday", "--dry-run", "-o", "yaml")).To(ContainSubstring("kind: TenantClaim"))

	for _, args := range []string{"undelete mine", "restore mine --from=monday"} {
		u.succeeds(strings.Fields(args + " --dry-run=server")...)
		u.Expect(u.objects()).To(BeEmpty(), args)
		c := u.start(strings.Fields(args)...)
		u.Eventually(u.objects).Should(ConsistOf(demoObjects), args)
		claim := &controlplanev1.TenantClaim{}
		u.read("mine", claim)
		u.Expect(claim.Spec).To(And(HaveField("Pool", "ci"), HaveField("ClusterName", "demo")), args)
		u.Expect(u.controlPlane("demo").Labels).To(Equal(claimLabels), args)
		u.answerClaim("demo", isFalse("Ready", controlplanev1.TenantNotReadyReason, ""))
		u.Eventually(c.exit).Should(Receive(BeZero()), args)
		u.succeeds("delete", "mine")
		u.Expect(super.Delete(u.ctx, claim)).To(Succeed())
	}

	u.succeeds("create", "mine")
	u.Expect(u.fails("undelete", "mine")).To(ContainSubstring("delete that one first"))
	u.Expect(u.objects()).To(HaveLen(3))
}
