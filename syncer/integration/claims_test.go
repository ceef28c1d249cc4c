package integration

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func TestClaimBindsGrowsAndSettles(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	claim, disk := s.boundClaim(corev1.PersistentVolumeReclaimDelete)
	s.Expect(claim.Spec.VolumeName).To(Equal(disk.Name))
	s.Expect(claim.Annotations).To(And(HaveKey(volume.AnnBindCompleted), HaveKey(volume.AnnBoundByController)))
	view := await[*corev1.PersistentVolume](s.inTenant, disk.Name, HaveField("Status.Phase", corev1.VolumeBound))
	s.Expect(view.Spec.ClaimRef).To(And(HaveField("Namespace", claim.Namespace), HaveField("Name", "data"), HaveField("UID", claim.UID)))
	s.Expect(view.Spec.NodeAffinity).To(Equal(disk.Spec.NodeAffinity))
	s.Expect(absent[*corev1.PersistentVolume](newSpace(t, trusted).inTenant, disk.Name)()).To(BeTrue())

	change(s.inTenant, "data", func(c volumeClaim) { c.Spec.Resources.Requests = storageSize("2Gi") })
	await[volumeClaim](s.inSuper, "data", HaveField("Spec.Resources.Requests", storageSize("2Gi")))
	change(s.inSuper, disk.Name, func(v *corev1.PersistentVolume) { v.Spec.Capacity = storageSize("2Gi") })
	change(s.inSuper, "data", func(c volumeClaim) { c.Status.Capacity = storageSize("2Gi") }, "status")
	claim = await[volumeClaim](s.inTenant, "data", HaveField("Status.Capacity", storageSize("2Gi")))
	view = await[*corev1.PersistentVolume](s.inTenant, disk.Name, HaveField("Spec.Capacity", storageSize("2Gi")))

	s.Consistently(func(g Gomega) {
		g.Expect(get[volumeClaim](s.inTenant, "data")()).To(HaveField("ResourceVersion", claim.ResourceVersion))
		g.Expect(get[*corev1.PersistentVolume](s.inTenant, disk.Name)()).To(HaveField("ResourceVersion", view.ResourceVersion))
	}).Should(Succeed())
	patches := slices.DeleteFunc(running.superWrites(), func(w string) bool {
		return !strings.HasSuffix(w, s.inSuper.namespace+"/persistentvolumeclaims/data")
	})
	s.Expect(patches).To(HaveLen(1), "only the growth")
}

func TestClaimKeepsItsDataUntilItIsGone(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	claim, disk := s.boundClaim(corev1.PersistentVolumeReclaimDelete)
	await[*corev1.PersistentVolume](s.inTenant, disk.Name, HaveField("Status.Phase", corev1.VolumeBound))
	change(s.inTenant, "data", func(c volumeClaim) { c.Finalizers = []string{"kubernetes.io/pvc-protection"} })
	change(s.inTenant, disk.Name, func(v *corev1.PersistentVolume) { v.Finalizers = []string{"kubernetes.io/pv-protection"} })

	s.inTenant.remove(claim)
	s.Consistently(absent[volumeClaim](s.inSuper, "data")).Should(BeFalse())
	change(s.inTenant, "data", func(c volumeClaim) { c.Finalizers = nil })
	s.Eventually(absent[volumeClaim](s.inSuper, "data")).Should(BeTrue())
	// The protection controller lets go of a volume in this state.
	await[*corev1.PersistentVolume](s.inTenant, disk.Name, HaveField("Status.Phase", corev1.VolumeReleased), HaveField("DeletionTimestamp", Not(BeNil())))
}

func TestClaimOfAReusedNameWaitsForTheOldCopy(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	old, _ := s.boundClaim(corev1.PersistentVolumeReclaimDelete)
	change(s.inSuper, "data", func(c volumeClaim) { c.Finalizers = []string{"kubernetes.io/pvc-protection"} })
	s.inTenant.remove(old)
	successor := s.claim("data")
	s.inTenant.create(successor, s.podWithClaim("db", "data"))
	await[volumeClaim](s.inSuper, "data", HaveField("DeletionTimestamp", Not(BeNil())))
	s.Consistently(absent[*corev1.Pod](s.inSuper, "db")).Should(BeTrue())
	s.Expect(get[volumeClaim](s.inTenant, "data")()).To(HaveField("Spec.VolumeName", ""))

	change(s.inSuper, "data", func(c volumeClaim) { c.Finalizers = nil })
	await[volumeClaim](s.inSuper, "data", HaveField("Annotations", HaveKeyWithValue(keys.UID, string(successor.UID))))
	await[*corev1.Pod](s.inSuper, "db")
}

func TestClaimWhoseCopyIsDeleted(t *testing.T) {
	t.Parallel()
	t.Run("comes back if it was not bound", func(t *testing.T) {
		s := newSpace(t, hardened)
		s.storageClass()
		s.inTenant.create(s.claim("data"))
		first := await[volumeClaim](s.inSuper, "data")
		s.inSuper.remove(first)
		await[volumeClaim](s.inSuper, "data", HaveField("UID", Not(Equal(first.UID))))
	})
	t.Run("asks for its retained volume", func(t *testing.T) {
		s := newSpace(t, hardened)
		_, disk := s.boundClaim(corev1.PersistentVolumeReclaimRetain)
		await[*corev1.PersistentVolume](s.inSuper, disk.Name, HaveField("Labels", HaveKey(keys.Tenant)))
		s.inSuper.remove(await[volumeClaim](s.inSuper, "data"))
		await[volumeClaim](s.inTenant, "data", HaveField("Status.Phase", corev1.ClaimLost))
		copied := await[volumeClaim](s.inSuper, "data", HaveField("Spec.VolumeName", disk.Name))
		await[*corev1.PersistentVolume](s.inSuper, disk.Name, HaveField("Spec.ClaimRef.UID", BeEmpty()))
		change(s.inSuper, disk.Name, func(v *corev1.PersistentVolume) { v.Spec.ClaimRef.UID = copied.UID })
		s.reportBound("data")
	})
	t.Run("gets no empty volume", func(t *testing.T) {
		s := newSpace(t, hardened)
		s.boundClaim(corev1.PersistentVolumeReclaimDelete)
		s.inSuper.remove(await[volumeClaim](s.inSuper, "data"))
		await[volumeClaim](s.inTenant, "data", HaveField("Status.Phase", corev1.ClaimLost))
		s.inTenant.create(s.podWithClaim("db", "data"))
		s.Eventually(s.warnings("db")).Should(ContainElement(ContainSubstring("has lost its volume")))
		s.Expect(absent[volumeClaim](s.inSuper, "data")()).To(BeTrue())
	})
}

func TestClaimThatCannotGrowHoldsUpNoPod(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	s.boundClaim(corev1.PersistentVolumeReclaimDelete)
	quota := &corev1.ResourceQuota{ObjectMeta: s.inSuper.named("storage")}
	quota.Spec.Hard = corev1.ResourceList{corev1.ResourceRequestsStorage: storageSize("1Gi")[corev1.ResourceStorage]}
	s.inSuper.create(quota)
	change(s.inSuper, "storage", func(q *corev1.ResourceQuota) { q.Status.Hard, q.Status.Used = q.Spec.Hard, q.Spec.Hard }, "status")
	s.Eventually(func() error {
		probe := s.claim("probe")
		probe.Namespace = s.inSuper.namespace
		return s.inSuper.Create(s.ctx, probe, client.DryRunAll)
	}).Should(MatchError(ContainSubstring("exceeded quota")))

	change(s.inTenant, "data", func(c volumeClaim) { c.Spec.Resources.Requests = storageSize("2Gi") })
	s.Eventually(s.warnings("data")).Should(ContainElement(ContainSubstring("exceeded quota")))
	s.inTenant.create(s.podWithClaim("db", "data"))
	await[*corev1.Pod](s.inSuper, "db")
}

func TestClaimFollowsTheSelectedNode(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	s.storageClass()
	s.inTenant.create(s.claim("data"))
	await[volumeClaim](s.inSuper, "data")
	choose := func(node string) {
		change(s.inTenant, "data", func(c volumeClaim) { metav1.SetMetaDataAnnotation(&c.ObjectMeta, volume.AnnSelectedNode, node) })
	}
	// A scheduler may well choose the same node again.
	for _, node := range []string{"node-1", "node-1", "node-2"} {
		choose(node)
		await[volumeClaim](s.inSuper, "data", HaveField("Annotations", HaveKeyWithValue(volume.AnnSelectedNode, node)))
		change(s.inSuper, "data", func(c volumeClaim) { delete(c.Annotations, volume.AnnSelectedNode) })
		await[volumeClaim](s.inTenant, "data", HaveField("Annotations", Not(HaveKey(volume.AnnSelectedNode))))
		await[volumeClaim](s.inSuper, "data", HaveField("Annotations", Not(HaveKey(keys.Annotations))))
	}
	choose("elsewhere")
	s.Eventually(s.warnings("data")).Should(ContainElement(ContainSubstring(`node "elsewhere" not found`)))
	s.Expect(get[volumeClaim](s.inSuper, "data")()).To(HaveField("Annotations", Not(HaveKey(volume.AnnSelectedNode))))
}

func TestClaimReachesNothingForeign(t *testing.T) {
	t.Parallel()
	s := newSpace(t, trusted)
	s.storageClass()
	free, theirs := diskOnNode(corev1.PersistentVolumeReclaimRetain), s.claim("theirs")
	theirs.Namespace = s.inSuper.namespace
	s.inSuper.create(free, theirs)
	cloneOf := func(name string) func(volumeClaim) {
		return func(c volumeClaim) {
			c.Spec.DataSource = &corev1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: name}
		}
	}
	for name, c := range map[string]struct {
		edit    func(volumeClaim)
		refusal string
	}{
		"volume":    {func(c volumeClaim) { c.Spec.VolumeName = free.Name }, "keeps no volume"},
		"selector":  {func(c volumeClaim) { c.Spec.Selector = &metav1.LabelSelector{} }, "spec.selector"},
		"classless": {func(c volumeClaim) { c.Spec.StorageClassName = new("") }, "without a class"},
		"unknown":   {func(c volumeClaim) { c.Spec.StorageClassName = new("manual") }, `no class "manual"`},
		"clone":     {cloneOf("theirs"), "no volume to clone"},
	} {
		claim := s.claim(name)
		c.edit(claim)
		s.inTenant.create(claim)
		s.Eventually(s.warnings(name)).Should(ContainElement(ContainSubstring(c.refusal)))
		s.Expect(absent[volumeClaim](s.inSuper, name)()).To(BeTrue(), name)
	}

	s.inTenant.create(s.claim("theirs"), s.podWithClaim("db", "theirs"))
	s.Eventually(s.warnings("db")).Should(ContainElement(ContainSubstring("of its own")))
	s.Expect(absent[*corev1.Pod](s.inSuper, "db")()).To(BeTrue())
	s.Expect(get[volumeClaim](s.inSuper, "theirs")()).To(HaveField("ResourceVersion", theirs.ResourceVersion))

	clone := s.claim("own-clone")
	cloneOf("own")(clone)
	s.inTenant.create(clone, s.claim("own"))
	await[volumeClaim](s.inSuper, "own-clone", HaveField("Spec.DataSource.Name", "own"))
}

func TestVolumeOfTheTenantsOwnIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := newSpace(t, trusted)
	disk := diskOnNode(corev1.PersistentVolumeReclaimRetain)
	s.inTenant.create(disk)
	// Events about what has no namespace go to the default one.
	s.inTenant.namespace = metav1.NamespaceDefault
	s.Eventually(s.warnings(disk.Name)).Should(ContainElement(ContainSubstring("never bound")))
	s.Expect(get[*corev1.PersistentVolume](s.inTenant, disk.Name)()).To(HaveField("ResourceVersion", disk.ResourceVersion))
	s.Expect(absent[*corev1.PersistentVolume](s.inSuper, disk.Name)()).To(BeTrue())
}
