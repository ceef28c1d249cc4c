package integration

import (
	"bytes"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

type persistentVolume = *corev1.PersistentVolume

const reclaimRetain, reclaimDelete = corev1.PersistentVolumeReclaimRetain, corev1.PersistentVolumeReclaimDelete

func reclaims(policy corev1.PersistentVolumeReclaimPolicy) OmegaMatcher {
	return HaveField("Spec.PersistentVolumeReclaimPolicy", policy)
}

func volumeIs(phase corev1.PersistentVolumePhase) OmegaMatcher {
	return HaveField("Status.Phase", phase)
}

func (s *space) setReclaim(name string, policy corev1.PersistentVolumeReclaimPolicy) {
	change(s.inTenant, name, func(v persistentVolume) { v.Spec.PersistentVolumeReclaimPolicy = policy })
}

func (s *space) clearClaimRef(name string) {
	change(s.inTenant, name, func(v persistentVolume) { v.Spec.ClaimRef = nil })
}

// volumeWarnings are in the default namespace, as a volume has none.
func (s *space) volumeWarnings(name string) func() ([]string, error) {
	inDefault := *s
	inDefault.inTenant.namespace = metav1.NamespaceDefault
	return inDefault.warnings(name)
}

// retained returns the name of a volume whose claim "data" was deleted at once after the tenant had set Retain.
func (s *space) retained() string {
	s.THelper()
	claim, disk := s.boundClaim(reclaimDelete)
	await[persistentVolume](s.inTenant, disk.Name, volumeIs(corev1.VolumeBound))
	s.setReclaim(disk.Name, reclaimRetain)
	s.inTenant.remove(claim)
	s.awaitReleased(disk.Name)
	return disk.Name
}

func (s *space) awaitReleased(name string) {
	s.THelper()
	s.Eventually(absent[volumeClaim](s.inSuper, "data")).Should(BeTrue())
	s.Expect(get[persistentVolume](s.inSuper, name)()).To(And(reclaims(reclaimRetain), HaveField("Labels", HaveKeyWithValue(keys.Tenant, s.tenant.ID))))
	await[persistentVolume](s.inTenant, name, volumeIs(corev1.VolumeReleased), reclaims(reclaimRetain))
}

// bindReserved completes, as the super cluster's binder would, the binding that the syncer has prepared.
func (s *space) bindReserved(claim, volume string) {
	s.THelper()
	copied := await[volumeClaim](s.inSuper, claim, HaveField("Spec.VolumeName", volume))
	change(s.inSuper, volume, func(v persistentVolume) {
		s.Expect(v.Spec.ClaimRef).To(And(HaveField("Namespace", copied.Namespace), HaveField("Name", claim), HaveField("UID", BeEmpty())))
		v.Spec.ClaimRef.UID = copied.UID
	})
	s.reportBound(claim)
	await[persistentVolume](s.inTenant, volume, volumeIs(corev1.VolumeBound), HaveField("Spec.ClaimRef.UID", await[volumeClaim](s.inTenant, claim).UID))
}

func (s *space) claimOf(name, volume string) volumeClaim {
	claim := s.claim(name)
	claim.Spec.VolumeName, claim.Spec.StorageClassName = volume, new("")
	return claim
}

func TestARetainedVolumeIsBoundAgain(t *testing.T) {
	t.Parallel()
	s, next, stranger := newSpace(t, hardened), newSpace(t, hardened), newSpace(t, trusted)
	name := s.retained()
	released := await[persistentVolume](s.inSuper, name).Spec.ClaimRef
	next.inTenant.create(next.claimOf("again", name))
	next.Eventually(next.warnings("again")).Should(ContainElement(ContainSubstring("remove its spec.claimRef")))

	t.Log("no other tenant gets it, whatever that writes in its own cluster")
	forged := await[persistentVolume](s.inTenant, name)
	forged.ResourceVersion, forged.Spec.ClaimRef = "", nil
	stranger.inTenant.create(forged, stranger.claimOf("theft", name))
	stranger.Eventually(stranger.warnings("theft")).Should(ContainElement(ContainSubstring("keeps no volume")))
	s.Expect(absent[volumeClaim](stranger.inSuper, "theft")()).To(BeTrue())
	s.Expect(get[persistentVolume](s.inSuper, name)()).To(HaveField("Spec.ClaimRef", released))

	s.clearClaimRef(name)
	next.bindReserved("again", name)
	s.setReclaim(name, reclaimDelete)
	await[persistentVolume](s.inSuper, name, reclaims(reclaimDelete))
	s.Consistently(get[persistentVolume](s.inTenant, name)).Should(reclaims(reclaimDelete))
}

func TestAnAvailableVolume(t *testing.T) {
	t.Parallel()
	available := func(t *testing.T) (*space, string) {
		t.Parallel()
		s := newSpace(t, hardened)
		name := s.retained()
		s.clearClaimRef(name)
		await[persistentVolume](s.inTenant, name, volumeIs(corev1.VolumeAvailable))
		return s, name
	}
	t.Run("stays reserved in the super cluster, and is not deleted", func(t *testing.T) {
		s, name := available(t)
		s.setReclaim(name, reclaimDelete)
		s.Consistently(get[persistentVolume](s.inSuper, name)).Should(And(reclaims(reclaimRetain), HaveField("Spec.ClaimRef.UID", Not(BeEmpty()))))
		s.inTenant.create(s.claimOf("again", name))
		s.bindReserved("again", name)
		await[persistentVolume](s.inSuper, name, reclaims(reclaimDelete))
	})
	t.Run("goes to a claim that fits", func(t *testing.T) {
		s, name := available(t)
		large, named := s.claim("large"), s.claimOf("named", name)
		large.Spec.Resources.Requests, named.Spec.Resources.Requests = storageSize("2Gi"), storageSize("2Gi")
		s.inTenant.create(large, named)
		await[volumeClaim](s.inSuper, "large", HaveField("Spec.VolumeName", ""))
		s.Eventually(s.warnings("named")).Should(ContainElement(ContainSubstring("has only 1Gi")))
		s.inTenant.create(s.claim("fits"))
		s.bindReserved("fits", name)
	})
	t.Run("goes to the claim that claimRef names, which may be waiting for a pod", func(t *testing.T) {
		t.Parallel()
		s := newSpace(t, hardened)
		name := s.retained()
		claim := s.claim("data")
		claim.Spec.StorageClassName = new(s.inTenant.namespace + "-waits")
		s.inSuper.create(&storagev1.StorageClass{
			ObjectMeta:  metav1.ObjectMeta{Name: *claim.Spec.StorageClassName},
			Provisioner: "disk.example.com", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		})
		s.inTenant.create(claim)
		await[volumeClaim](s.inSuper, "data", HaveField("Spec.VolumeName", ""))
		change(s.inTenant, name, func(v persistentVolume) { v.Spec.ClaimRef.UID = "" })
		s.bindReserved("data", name)
	})
	t.Run("is released again if its claim goes before it is bound", func(t *testing.T) {
		s, name := available(t)
		claim := s.claimOf("again", name)
		s.inTenant.create(claim)
		await[volumeClaim](s.inSuper, "again")
		s.inTenant.remove(claim)
		await[persistentVolume](s.inTenant, name, volumeIs(corev1.VolumeReleased))
		await[persistentVolume](s.inSuper, name, HaveField("Spec.ClaimRef.UID", Not(BeEmpty())))
	})
	t.Run("is no longer the tenant's once an admin has cleared its claimRef", func(t *testing.T) {
		s, name := available(t)
		change(s.inSuper, name, func(v persistentVolume) { v.Spec.ClaimRef = nil })
		s.Eventually(absent[persistentVolume](s.inTenant, name)).Should(BeTrue())
		s.Expect(get[persistentVolume](s.inSuper, name)()).To(And(reclaims(reclaimRetain), HaveField("Labels", BeEmpty())))
	})
}

func TestARetainThatNoSyncerSawHolds(t *testing.T) {
	s, doomed := newSpace(t, hardened), newSpace(t, hardened)
	var names []string
	for _, s := range []*space{s, doomed} {
		_, disk := s.boundClaim(reclaimDelete)
		names = append(names, await[persistentVolume](s.inTenant, disk.Name, volumeIs(corev1.VolumeBound)).Name)
	}
	s.Expect(running.stop()).To(Succeed())
	func() {
		defer func() { s.Expect(running.start()).To(Succeed()) }()
		for i, s := range []*space{s, doomed} {
			s.setReclaim(names[i], reclaimRetain)
			s.inTenant.remove(await[volumeClaim](s.inTenant, "data"))
		}
		doomed.inTenant.remove(await[*corev1.Namespace](doomed.inTenant, doomed.inTenant.namespace))
		change(doomed.inTenant, doomed.inTenant.namespace, func(n *corev1.Namespace) { n.Spec.Finalizers = nil }, "finalize")
	}()
	await[*corev1.Namespace](doomed.inSuper, doomed.inSuper.namespace, HaveField("DeletionTimestamp", Not(BeNil())))
	s.Expect(get[persistentVolume](s.inSuper, names[1])()).To(reclaims(reclaimRetain))
	s.awaitReleased(names[0])
	doomed.awaitReleased(names[1])
	for _, shared := range []*tenant{hardened, trusted} {
		s.Eventually(shared.ready).Should(HaveField("Status", metav1.ConditionTrue))
	}
}

func TestARetainOvertakesADeleteThatIsBeingSynced(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	claim, disk := s.boundClaim(reclaimDelete)
	change(s.inSuper, disk.Name, func(v persistentVolume) { v.Status.Phase = corev1.VolumeBound }, "status")
	await[persistentVolume](s.inTenant, disk.Name, volumeIs(corev1.VolumeBound))
	s.setReclaim(disk.Name, reclaimRetain)
	await[persistentVolume](s.inTenant, disk.Name, HaveField("Annotations", HaveKeyWithValue(keys.ShownReclaimPolicy, string(reclaimRetain))))

	var hooked, delayed atomic.Bool
	gate := make(chan struct{})
	letThrough := sync.OnceFunc(func() { close(gate) })
	defer letThrough()
	settledWebhook(t, s, func(request *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		if request.Name == disk.Name {
			hooked.Store(true)
			if bytes.Contains(request.Object.Raw, []byte(`"persistentVolumeReclaimPolicy":"Delete"`)) {
				delayed.Store(true)
				<-gate
			}
		}
		return admissionv1.AdmissionResponse{Allowed: true}
	})
	change(s.inSuper, s.inTenant.namespace, func(hook *registrationv1.MutatingWebhookConfiguration) {
		hook.Webhooks[0].Rules[0].Resources, hook.Webhooks[0].FailurePolicy = []string{"persistentvolumes"}, new(registrationv1.Ignore)
	})
	s.Eventually(func() (bool, error) {
		err := s.inSuper.Patch(s.ctx, disk.DeepCopy(), client.RawPatch("application/merge-patch+json", []byte(`{}`)), client.DryRunAll)
		return hooked.Load(), err
	}).Should(BeTrue())

	s.setReclaim(disk.Name, reclaimDelete)
	s.Eventually(delayed.Load).Should(BeTrue())
	s.setReclaim(disk.Name, reclaimRetain)
	s.inTenant.remove(claim)
	s.Eventually(absent[volumeClaim](s.inSuper, "data")).Should(BeTrue())
	letThrough()
	s.Consistently(get[persistentVolume](s.inSuper, disk.Name)).Should(reclaims(reclaimRetain))
	s.awaitReleased(disk.Name)
}

func TestARetainedVolumeCountsOnceUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	s := newSpace(t, ownTenant(t, infrav1.TenantProfileSpec{
		Classes: infrav1.Classes{Storage: infrav1.Patterns{"*"}},
		Quota:   corev1.ResourceList{corev1.ResourceRequestsStorage: resource.MustParse("1Gi"), "count/persistentvolumeclaims": resource.MustParse("1")},
	}))
	name := s.retained()
	s.inTenant.create(s.claim("second"))
	s.Eventually(s.warnings("second")).Should(ContainElement(ContainSubstring("exceeded the quota")))

	t.Log("deleting the view neither frees nor loses it")
	view := await[persistentVolume](s.inTenant, name)
	s.inTenant.remove(view)
	await[persistentVolume](s.inTenant, name, HaveField("UID", Not(Equal(view.UID))), volumeIs(corev1.VolumeReleased), reclaims(reclaimRetain))
	s.Eventually(s.volumeWarnings(name)).Should(ContainElement(ContainSubstring("counts against quota")))

	t.Log("binding it again needs no room")
	claim := s.claimOf("data", name)
	s.inTenant.create(claim)
	change(s.inTenant, name, func(v persistentVolume) { v.Spec.ClaimRef.UID = "" })
	s.bindReserved("data", name)
	s.inTenant.remove(claim)
	s.awaitReleased(name)
	s.Expect(absent[volumeClaim](s.inSuper, "second")()).To(BeTrue())

	s.setReclaim(name, reclaimDelete)
	s.inSuper.remove(await[persistentVolume](s.inSuper, name, reclaims(reclaimDelete), HaveField("Spec.ClaimRef.UID", Not(BeEmpty()))))
	s.Eventually(absent[persistentVolume](s.inTenant, name)).Should(BeTrue())
	await[volumeClaim](s.inSuper, "second")
}

func TestAReleasedVolumeComesBackWithItsTenant(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	name := s.retained()
	keepIn := func(namespace string) {
		change(s.inSuper, name, func(v persistentVolume) {
			v.Labels[keys.RetainedFor], v.Labels[keys.RetainedIn], v.Annotations[keys.ReclaimPolicy] = s.tenant.ID, namespace, string(reclaimRetain)
		})
	}
	keepIn("another")
	s.Eventually(absent[persistentVolume](s.inTenant, name)).Should(BeTrue())
	s.inTenant.create(s.claimOf("again", name))
	s.Eventually(s.warnings("again")).Should(ContainElement(ContainSubstring("keeps no volume")))

	keepIn(s.tenant.nestedCluster().Namespace)
	await[persistentVolume](s.inTenant, name, volumeIs(corev1.VolumeReleased), reclaims(reclaimRetain))
	s.clearClaimRef(name)
	s.bindReserved("again", name)
}

func TestAVolumeThatWasGivenAwayDoesNotComeBackWithItsTenant(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	name := s.retained()
	theirs := &corev1.ObjectReference{Namespace: metav1.NamespaceSystem, Name: "rescued", UID: "gone"}
	change(s.inSuper, name, func(v persistentVolume) {
		v.Labels[keys.RetainedFor], v.Labels[keys.RetainedIn] = s.tenant.ID, s.tenant.nestedCluster().Namespace
		v.Annotations[keys.ReclaimPolicy], v.Spec.ClaimRef = string(reclaimRetain), theirs
	})
	s.Eventually(absent[persistentVolume](s.inTenant, name)).Should(BeTrue())
	s.Expect(get[persistentVolume](s.inSuper, name)()).To(And(reclaims(reclaimRetain), HaveField("Labels", BeEmpty()), HaveField("Spec.ClaimRef", theirs)))

	t.Log("nor does one that had a claim when the tenant was deleted")
	kept := diskOnNode(reclaimRetain)
	kept.Labels = map[string]string{keys.RetainedFor: s.tenant.ID, keys.RetainedIn: s.tenant.nestedCluster().Namespace}
	kept.Annotations = map[string]string{keys.Namespace: s.inTenant.namespace, keys.Name: "kept", keys.ReclaimPolicy: string(reclaimDelete)}
	kept.Spec.ClaimRef = theirs
	s.inSuper.create(kept)
	s.inTenant.create(s.claimOf("kept", kept.Name))
	s.Eventually(s.warnings("kept")).Should(ContainElement(ContainSubstring("keeps no volume")))
	s.Consistently(get[persistentVolume](s.inSuper, kept.Name)).Should(And(reclaims(reclaimRetain), HaveField("Spec.ClaimRef", theirs)))
}

func TestAVolumeIsNotAvailableWhileAClaimThatWasSetAsideHasIt(t *testing.T) {
	t.Parallel()
	s := newSpace(t, keepingTenant(t))
	claim, disk := s.boundClaim(reclaimRetain)
	await[persistentVolume](s.inSuper, disk.Name, HaveField("Labels", HaveKey(keys.Tenant)))
	await[persistentVolume](s.inTenant, disk.Name, volumeIs(corev1.VolumeBound))
	s.tell(restoreBegins)
	s.Eventually(s.tenant.ready).Should(HaveField("Reason", infrav1.RestoringReason))
	s.inTenant.remove(claim)
	s.clearClaimRef(disk.Name)
	s.tell(restoreEnds)
	await[volumeClaim](s.inSuper, "data", HaveField("Labels", HaveKey(keys.SetAside)))
	await[persistentVolume](s.inTenant, disk.Name, volumeIs(corev1.VolumeReleased))

	s.inTenant.create(s.claim("fits"), s.claimOf("named", disk.Name))
	await[volumeClaim](s.inSuper, "fits", HaveField("Spec.VolumeName", ""))
	s.Eventually(s.warnings("named")).Should(ContainElement(ContainSubstring("set aside")))
	s.inTenant.create(s.claim("data"))
	await[volumeClaim](s.inTenant, "data", HaveField("Spec.VolumeName", disk.Name))
	await[persistentVolume](s.inTenant, disk.Name, volumeIs(corev1.VolumeBound))
}

func TestOnlyTheSuperClusterTakesBackItsOwnRetain(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	claim, disk := s.boundClaim(reclaimRetain)
	s.inTenant.remove(claim)
	s.awaitReleased(disk.Name)
	s.setReclaim(disk.Name, reclaimDelete)
	s.Eventually(s.volumeWarnings(disk.Name)).Should(ContainElement(ContainSubstring("only its admin")))
	await[persistentVolume](s.inTenant, disk.Name, reclaims(reclaimRetain))
	s.Expect(get[persistentVolume](s.inSuper, disk.Name)()).To(reclaims(reclaimRetain))

	change(s.inSuper, disk.Name, func(v persistentVolume) { v.Spec.PersistentVolumeReclaimPolicy = reclaimDelete })
	await[persistentVolume](s.inTenant, disk.Name, reclaims(reclaimDelete))
	s.Expect(get[persistentVolume](s.inSuper, disk.Name)()).To(reclaims(reclaimDelete))
}

func TestARetainedVolumeInATargetDrawsItsClaimThere(t *testing.T) {
	west := newTarget(t, "west", "10.3.0.0/24", true, "node-1")
	own := ownTenant(t, infrav1.TenantProfileSpec{
		Placement: infrav1.PlacementPolicy{Targets: infrav1.TargetPolicy{Names: []string{"west"}}}, Classes: infrav1.Classes{Storage: infrav1.Patterns{"*"}},
	})
	s, next := newSpace(t, own), newSpace(t, own)
	await[*corev1.Node](s.inTenant, "west.node-1")
	name := s.in(west).retained()
	s.clearClaimRef(name)
	next.inTenant.create(next.claimOf("again", name))
	next.in(west).bindReserved("again", name)
	s.Expect(absent[volumeClaim](next.inSuper, "again")()).To(BeTrue())
}

func TestTheSyncerMayChangeOnlyTenantsVolumes(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	_, ours := s.boundClaim(reclaimDelete)
	theirs := diskOnNode(reclaimRetain)
	theirs.Spec.ClaimRef = &corev1.ObjectReference{Namespace: metav1.NamespaceSystem, Name: "data"}
	s.inSuper.create(theirs)
	syncer, err := client.New(super.As("syncer"), client.Options{})
	s.Expect(err).NotTo(HaveOccurred())
	patch := func(volume persistentVolume, spec string) func() error {
		return func() error {
			return syncer.Patch(s.ctx, volume.DeepCopy(), client.RawPatch("application/merge-patch+json", []byte(`{"spec": `+spec+`}`)), client.DryRunAll)
		}
	}
	denied := MatchError(ContainSubstring("the syncer may change only"))
	s.Eventually(patch(theirs, `{"persistentVolumeReclaimPolicy": "Delete"}`)).Should(denied)
	s.Expect(patch(theirs, `{"claimRef": {"namespace": "`+s.inSuper.namespace+`"}}`)()).To(denied)
	s.Expect(patch(ours, `{"claimRef": null}`)()).To(denied)
	s.Expect(patch(ours, `{"mountOptions": ["suid"]}`)()).To(denied)
	s.Expect(patch(ours, `{"persistentVolumeReclaimPolicy": "Retain"}`)()).To(Succeed())
}
