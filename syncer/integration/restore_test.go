package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// tell changes the control plane's state, as the manager would.
func (s *space) tell(edit func(*infrav1.ControlPlaneState)) {
	home := side{super.Admin, s.WithT, s.ctx, metav1.NamespaceDefault}
	change(home, s.tenant.Name, func(nc *infrav1.NestedCluster) {
		nc.Status.ControlPlane.InternalAddresses = []string{s.tenant.address}
		edit(&nc.Status.ControlPlane)
	}, "status")
}

func restoreBegins(c *infrav1.ControlPlaneState) {
	c.Suspended, c.RestoreID = infrav1.SuspendedRestoring, "first"
}
func restoreEnds(c *infrav1.ControlPlaneState) { c.Suspended = "" }
func fallsAsleep(c *infrav1.ControlPlaneState) { c.Suspended = infrav1.SuspendedAsleep }
func wakes(c *infrav1.ControlPlaneState)       { c.Suspended, c.ResumedAt = "", metav1.Now() }

func keepingTenant(t *testing.T) *tenant {
	for _, profile := range infrav1.ShippedProfiles() {
		if profile.Name == infrav1.DefaultProfile {
			return ownTenant(t, profile.Spec)
		}
	}
	t.Fatal("there is no default profile")
	return nil
}

func TestAClaimThatARestoreForgetsIsSetAside(t *testing.T) {
	t.Parallel()
	s := newSpace(t, keepingTenant(t))
	forgotten, disk := s.boundClaim(corev1.PersistentVolumeReclaimDelete)
	known := s.claim("known")
	s.inTenant.create(known)
	await[volumeClaim](s.inSuper, "known")

	s.tell(restoreBegins)
	s.Eventually(s.tenant.ready).Should(HaveField("Reason", infrav1.RestoringReason))
	s.inTenant.remove(forgotten)
	s.tell(restoreEnds)
	await[volumeClaim](s.inSuper, "data", HaveField("Labels", HaveKey(keys.SetAside)))
	await[volumeClaim](s.inSuper, "known", HaveField("Annotations", HaveKeyWithValue(keys.Restore, "first")))
	s.inTenant.remove(known)
	s.Eventually(absent[volumeClaim](s.inSuper, "known")).Should(BeTrue(), "what the tenant deletes afterwards goes")

	// The restored claim of that name had another volume.
	older := s.claim("data")
	older.Spec.VolumeName = "deleted-long-ago"
	s.inTenant.create(older, s.podWithClaim("db", "data"))
	s.Eventually(s.warnings("data")).Should(ContainElement(ContainSubstring("set aside")))
	s.Consistently(absent[*corev1.Pod](s.inSuper, "db")).Should(BeTrue())

	s.inTenant.remove(older)
	s.inTenant.create(s.claim("data"))
	await[volumeClaim](s.inTenant, "data", HaveField("Spec.VolumeName", disk.Name))
	await[volumeClaim](s.inSuper, "data", HaveField("Labels", Not(HaveKey(keys.SetAside))))
	await[*corev1.Pod](s.inSuper, "db")
}

func TestADeletionThatABackupHoldsTakesNoLaterClaim(t *testing.T) {
	t.Parallel()
	s := newSpace(t, keepingTenant(t))
	later, disk := s.boundClaim(corev1.PersistentVolumeReclaimDelete)

	// The backup was taken while the namespace was being deleted, with an earlier claim of that name still in it.
	s.tell(restoreBegins)
	s.Eventually(s.tenant.ready).Should(HaveField("Reason", infrav1.RestoringReason))
	s.inTenant.remove(later)
	earlier := s.claim("data")
	s.inTenant.create(earlier)
	s.Expect(s.inTenant.Delete(s.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.inTenant.namespace}})).To(Succeed())
	s.tell(restoreEnds)
	await[volumeClaim](s.inSuper, "data", HaveField("Labels", HaveKey(keys.SetAside)))

	s.inTenant.remove(earlier)
	s.Consistently(get[volumeClaim](s.inSuper, "data")).Should(And(HaveField("DeletionTimestamp", BeNil()), HaveField("Spec.VolumeName", disk.Name)))
}

func TestSleepStopsPodsAndDNSAndDeletionRetainsVolumes(t *testing.T) {
	t.Parallel()
	s := newSpace(t, keepingTenant(t))
	_, disk := s.boundClaim(corev1.PersistentVolumeReclaimDelete)
	system, dns := side{super.Admin, s.WithT, s.ctx, s.tenant.Namespace(metav1.NamespaceSystem)}, mapping.Own("dns")
	change(system, dns, func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(3)) })
	for name, policy := range map[string]corev1.RestartPolicy{"server": corev1.RestartPolicyAlways, "once": corev1.RestartPolicyNever} {
		pod := s.pod(name)
		pod.Spec.RestartPolicy = policy
		s.inTenant.create(pod)
		await[*corev1.Pod](s.inSuper, name)
		change(s.inSuper, name, func(p *corev1.Pod) { p.Status.Phase, p.Status.StartTime = corev1.PodRunning, new(metav1.Now()) }, "status")
		await[*corev1.Pod](s.inTenant, name, HaveField("Status.Phase", corev1.PodRunning))
	}

	s.tell(fallsAsleep)
	s.Eventually(s.tenant.ready).Should(HaveField("Reason", infrav1.AsleepReason))
	s.Expect([]bool{absent[*corev1.Pod](s.inSuper, "server")(), absent[*corev1.Pod](s.inSuper, "once")()}).To(HaveEach(BeTrue()))
	await[*appsv1.Deployment](system, dns, HaveField("Spec.Replicas", HaveValue(BeZero())))

	s.tell(wakes)
	await[*appsv1.Deployment](system, dns, HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(3))))
	await[*corev1.Pod](s.inSuper, "server")
	s.Eventually(absent[*corev1.Pod](s.inTenant, "once")).Should(BeTrue())
	s.Expect(absent[*corev1.Pod](s.inSuper, "once")()).To(BeTrue(), "it never runs twice")

	home := side{super.Admin, s.WithT, s.ctx, metav1.NamespaceDefault}
	change(home, s.tenant.Name, func(nc *infrav1.NestedCluster) { nc.Annotations[keys.RetainVolumes] = "true" })
	s.Expect(s.tenant.end(s.ctx)).To(Succeed())
	await[*corev1.Namespace](s.inSuper, s.inSuper.namespace, HaveField("DeletionTimestamp", Not(BeNil())))
	s.Expect(get[*corev1.PersistentVolume](s.inSuper, disk.Name)()).To(And(
		HaveField("Spec.PersistentVolumeReclaimPolicy", corev1.PersistentVolumeReclaimRetain), HaveField("Labels", HaveKeyWithValue(keys.RetainedFor, s.tenant.ID))))
}
