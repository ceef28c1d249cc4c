package retention

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// loseClaim leaves etcd's volume as the control plane does when its claim is deleted: waiting for the member's next claim.
// The status also names a volume of someone else's, which is returned.
func (f *fixture) loseClaim(d demo) *corev1.PersistentVolume {
	f.THelper()
	foreign := f.tenantVolume(nil, nil)
	status := `{"status": {"etcd": {"keptVolumes": [{"ordinal": 0, "name": "` + d.volume.Name + `"}, {"ordinal": 1, "name": "` + foreign.Name + `"}]}}}`
	f.Expect(f.Status().Patch(f.ctx, d.cp, client.RawPatch(types.MergePatchType, []byte(status)))).To(Succeed())
	f.patch(d.volume, `{"metadata": {"annotations": {%q: "Delete"}}, "spec": {"persistentVolumeReclaimPolicy": "Retain", "claimRef": {"uid": null}}}`, keys.ReclaimPolicy)
	f.Expect(f.as("manager").Delete(f.ctx, d.claim)).To(Succeed())
	f.awaitGone(d.claim)
	return foreign
}

func TestAnEtcdVolumeThatHasLostItsClaim(t *testing.T) {
	t.Parallel()
	t.Run("comes back with its tenant, and with no other", func(t *testing.T) {
		f := newFixture(t)
		d := f.start()
		foreign := f.loseClaim(d)
		f.end(d)
		await(f, d.volume, beRetained, HaveField("Spec.ClaimRef.UID", Not(BeEmpty())))
		f.Expect(await(f, foreign).Labels).To(BeEmpty())

		back := f.apply(d.id())
		await(f, d.claim, HaveField("Spec.VolumeName", d.volume.Name))
		f.serve(back)
		await(f, d.volume, beFreed)
	})
	t.Run("goes with a tenant of which nothing is kept", func(t *testing.T) {
		f := newFixture(t)
		d := f.start(func(d demo) { d.cp.Spec.Lifetime.TTLSeconds = 3600 })
		f.loseClaim(d)
		f.end(d)
		await(f, d.volume, beFreed, HaveField("Spec.ClaimRef.UID", Not(BeEmpty())))
	})
}

func TestAClaimThatComesBackIsGuardedAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	d := f.start()
	f.patch(d.claim, `{"metadata": {"annotations": {%q: "true"}}}`, keys.Replaceable)
	f.end(d)
	f.apply(d.id())
	f.Expect(await(f, d.claim).Annotations).NotTo(HaveKey(keys.Replaceable))
}

func TestAClaimIsNotWrittenWhileItsPodIsScheduled(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	d := f.start()
	unbound := &corev1.PersistentVolumeClaim{ObjectMeta: f.meta("data-demo-etcd-1"), Spec: d.claim.Spec}
	unbound.Labels, unbound.Spec.VolumeName = d.claim.Labels, ""
	// The controller has seen the first claim by the time that it writes this later one.
	bound := &corev1.PersistentVolumeClaim{ObjectMeta: f.meta("data-demo-etcd-2"), Spec: d.claim.Spec}
	bound.Labels, bound.Spec.VolumeName = d.claim.Labels, "another"
	f.create(unbound, bound)
	created := unbound.ResourceVersion
	await(f, bound, haveFinalizer)
	f.Expect(await(f, unbound).ResourceVersion).To(Equal(created))

	f.patch(unbound, `{"spec": {"volumeName": "provisioned"}}`)
	await(f, unbound, haveFinalizer)
}
