package integration_test

import (
	"regexp"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	. "github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
)

// deletedSpec is what the manager records of the tenant "demo".
func (u *user) deletedSpec(id string, age time.Duration) infrav1.DeletedTenantSpec {
	was := retained.Manifests{
		Cluster: &clusterv1.Cluster{ObjectMeta: u.meta("demo"), Spec: clusterv1.ClusterSpec{
			InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: "NestedCluster", Name: "demo"},
			ControlPlaneRef:   clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: "NestedControlPlane", Name: "demo"},
		}},
		Infrastructure: &infrav1.NestedCluster{ObjectMeta: u.meta("demo"), Spec: infrav1.NestedClusterSpec{TenantID: id}},
		ControlPlane: &controlplanev1.NestedControlPlane{ObjectMeta: u.meta("demo"), Spec: controlplanev1.NestedControlPlaneSpec{
			Version: "v1.34.3", Replicas: new(int32(3)), Restore: &controlplanev1.Restore{BackupName: "long-ago"},
		}},
	}
	was.ControlPlane.Annotations = map[string]string{"example.com/theirs": "kept", keys.Asleep: "idle"}
	manifests, err := was.Encode()
	u.Expect(err).NotTo(HaveOccurred())
	at := time.Now().Add(-age)
	return infrav1.DeletedTenantSpec{
		Namespace: u.namespace, ClusterName: "demo", DeletedAt: metav1.NewTime(at), ExpiresAt: metav1.NewTime(at.Add(72 * time.Hour)),
		Manifests: manifests, NamespaceLabels: map[string]string{"team": "blue"},
	}
}

func (u *user) record(age time.Duration) *infrav1.DeletedTenantRecord {
	id := "id-" + rand.String(8)
	record := &infrav1.DeletedTenantRecord{ObjectMeta: metav1.ObjectMeta{Name: id}, Spec: u.deletedSpec(id, age)}
	u.Expect(super.Create(u.ctx, record)).To(Succeed())
	return record
}

func (u *user) purgeRequested(obj client.Object) bool {
	u.Expect(super.Get(u.ctx, client.ObjectKeyFromObject(obj), obj)).To(Succeed())
	return obj.GetAnnotations()[keys.Purge] == "true"
}

func TestUndeleteMakesTheLatestAgainWithItsNamespace(t *testing.T) {
	u := newUser(t)
	u.Expect(u.fails("undelete", "demo")).To(ContainSubstring("list --deleted"))
	u.namespace += "-gone"
	u.connectTo(admin)
	older, latest := u.record(time.Hour), u.record(time.Minute)
	u.Expect(u.prints("list", "--deleted")).To(MatchRegexp(`^NAME .*\ndemo +Kept .* %s +%s\ndemo +Kept .* %s\n$`,
		latest.Spec.ExpiresAt.UTC().Format(time.RFC3339), latest.Name, older.Name))

	c := u.start("undelete", "demo", "--wait")
	nestedCluster, controlPlane, namespace := &infrav1.NestedCluster{}, &controlplanev1.NestedControlPlane{}, &corev1.Namespace{}
	u.Eventually(c.out).Should(Say("undeleted"))
	u.read("demo", nestedCluster)
	u.read("demo", controlPlane)
	u.read(u.namespace, namespace)
	u.Expect(nestedCluster.Spec.TenantID).To(Equal(latest.Name))
	u.Expect(controlPlane.Spec).To(And(HaveField("Replicas", HaveValue(BeEquivalentTo(3))), HaveField("Restore", BeNil())))
	u.Expect(controlPlane.Annotations).To(Equal(map[string]string{"example.com/theirs": "kept"}))
	u.Expect(namespace.Labels).To(HaveKeyWithValue("team", "blue"))
	u.Expect(u.fails("undelete", "demo", "--tenant-id", older.Name)).To(ContainSubstring("already exists"))

	nestedCluster.Status.TenantIDClaim = infrav1.TenantIDClaim{Phase: infrav1.TenantIDRefused, Message: "it is another's"}
	u.Expect(super.Status().Update(u.ctx, nestedCluster)).To(Succeed())
	u.Eventually(c.exit).Should(Receive(Equal(1)))
	u.Expect(c.errOut).To(Say("it is another's"))
}

func TestDeleteSaysWhatItKeepsAndPurgesOnlyWhatIsMeant(t *testing.T) {
	u := newUser(t)
	older := u.record(time.Hour)
	u.succeeds("create", "demo")
	nestedCluster := &infrav1.NestedCluster{}
	u.read("demo", nestedCluster)
	nestedCluster.Spec.TenantID, nestedCluster.Finalizers = string(nestedCluster.UID), []string{keys.RetentionFinalizer}
	u.Expect(super.Update(u.ctx, nestedCluster)).To(Succeed())

	said := regexp.MustCompile(`etcd data, keys, settings and volumes are kept until (\S+)\.\n`).FindStringSubmatch(u.prints("delete", "demo"))
	u.Expect(said).To(HaveLen(2))
	u.Expect(time.Parse(time.RFC3339, said[1])).To(BeTemporally("~", time.Now().Add(72*time.Hour), time.Hour))
	u.Expect(u.purgeRequested(nestedCluster)).To(BeFalse())
	u.Expect(u.prints("delete", "demo", "--purge")).To(Equal("tenant \"demo\" deleted\n"))
	u.Expect([]bool{u.purgeRequested(nestedCluster), u.purgeRequested(older)}).To(Equal([]bool{true, false}))
	nestedCluster.Finalizers = nil
	u.Expect(super.Update(u.ctx, nestedCluster)).To(Succeed())

	latest := u.record(time.Minute)
	u.Expect(u.fails("delete", "demo", "--purge")).To(ContainSubstring(latest.Name + ", " + older.Name))
	c := u.start("delete", "demo", "--purge", "--tenant-id", older.Name, "--wait")
	u.Eventually(c.errOut).Should(Say("Purging"))
	u.Expect([]bool{u.purgeRequested(latest), u.purgeRequested(older)}).To(Equal([]bool{false, true}))
	u.Expect(super.Delete(u.ctx, older)).To(Succeed())
	u.Eventually(c.exit).Should(Receive(BeZero()))
}

func TestRightsInOneNamespaceAreEnoughForDeletedTenants(t *testing.T) {
	u := newUser(t)
	view := &infrav1.DeletedTenant{ObjectMeta: u.meta("their-own-id"), Spec: u.deletedSpec("their-own-id", time.Minute)}
	for _, obj := range []client.Object{
		view,
		&rbacv1.Role{ObjectMeta: u.meta("all"), Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{clusterv1.GroupVersion.Group, infrav1.GroupVersion.Group, controlplanev1.GroupVersion.Group},
			Resources: []string{"*"}, Verbs: []string{"*"},
		}}},
		&rbacv1.RoleBinding{ObjectMeta: u.meta("all"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "all"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "ann"}}},
	} {
		u.Expect(super.Create(u.ctx, obj)).To(Succeed())
	}
	u.Eventually(func() int { return <-u.start("list", "--as=ann").exit }).Should(BeZero())
	u.Expect(u.prints("list", "--deleted", "--as=ann")).To(ContainSubstring(view.Name))
	u.succeeds("undelete", "demo", "--as=ann")
	u.Expect(u.objects()).To(HaveLen(3))
	u.succeeds("delete", "demo", "--as=ann")
	u.Expect(u.prints("delete", "demo", "--purge", "--as=ann")).To(Equal("tenant \"demo\" purged\n"))
	u.Expect(u.purgeRequested(view)).To(BeTrue())
}
