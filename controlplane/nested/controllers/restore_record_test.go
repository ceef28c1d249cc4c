package controllers

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// carryOut asks for a restore, and has the status say that it is over.
func (f *fixture) carryOut(spec string) {
	f.THelper()
	f.change(spec)
	f.quiet()
	f.Expect(f.controlPlane().Status.Restore.Phase).To(Equal(v1alpha1.Checking))
	done := `{"status":{"restore":{"phase":"Restored","appliedID":"` + f.controlPlane().Status.Restore.ID + `-1"}}}`
	f.Expect(f.c.Status().Patch(f.ctx, f.controlPlane(), client.RawPatch(types.MergePatchType, []byte(done)))).To(Succeed())
	f.quiet()
}

// A request whose digest changed with an upgrade would be carried out again.
func TestAStoredRequestKeepsItsDigest(t *testing.T) {
	g := NewWithT(t)
	for _, stored := range []string{
		`{"backupName":"monday"}`,
		`{"backupName":"monday","copy":true,"requestedAt":"2026-01-01T00:00:00Z"}`,
		`{"archive":{"storage":{"s3":{"bucket":"backups","secretName":"s3"}},"path":"monday"}}`,
	} {
		request := &v1alpha1.Restore{}
		g.Expect(json.Unmarshal([]byte(stored), request)).To(Succeed())
		digest := sha256.Sum256([]byte(stored))
		g.Expect(ssa.Hash(request)).To(Equal(hex.EncodeToString(digest[:8])), stored)
	}
}

func TestNoRequestIsCarriedOutTwice(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	f.carryOut(fromShelf)
	f.carryOut("{restore: {archive: {path: tuesday}}}")
	for _, again := range []string{fromShelf, "{restore: {archive: {storage: {encryption: {secretName: key}}}}}"} {
		f.change(again)
		f.quiet()
		f.Expect(f.controlPlane().Status.Restore.Phase).To(Equal(v1alpha1.Restored), again)
	}
	f.change(`{restore: {requestedAt: "2026-01-01T00:00:00Z"}}`)
	f.Eventually(f.controlPlane).Should(HaveField("Status.Restore.Phase", v1alpha1.Checking))
}

func TestARequestLeftInGitDoesNotUndoKeptData(t *testing.T) {
	first := newFixture(t)
	first.create()
	first.settle()
	first.carryOut(fromShelf)
	request, recorded := first.controlPlane().Spec.Restore, first.secret(names.StorageKey).Data
	unrecorded := map[string][]byte{"encryption.key": recorded["encryption.key"], "id": recorded["id"]}

	for name, c := range map[string]struct {
		keys        map[string][]byte
		data, renew bool
		want        v1alpha1.RestorePhase
	}{
		"with its keys":              {recorded, true, false, v1alpha1.Restored},
		"kept by an earlier release": {unrecorded, true, false, v1alpha1.Refused},
		"a new request runs":         {recorded, true, true, v1alpha1.Checking},
		"also on that release's":     {unrecorded, true, true, v1alpha1.Checking},
		"keys alone are no data":     {recorded, false, false, v1alpha1.Checking},
	} {
		t.Run(name, func(t *testing.T) {
			f := newSerialFixture(t)
			f.Expect(f.c.Create(f.ctx, &corev1.Secret{ObjectMeta: f.meta("demo-storage-key"), Data: c.keys})).To(Succeed())
			if c.data {
				store := &v1alpha1.NestedEtcd{ObjectMeta: f.meta("")}
				store.Spec.ClusterName, store.Spec.ControlPlaneName, store.Spec.Storage.SizeGiB = f.Cluster, f.ControlPlane, 4
				claim := workload.MemberClaim(store, 0)
				f.Expect(f.c.Create(f.ctx, claim)).To(Succeed())
				// Times have whole seconds.
				f.Eventually(time.Now).Should(BeTemporally(">", claim.CreationTimestamp.Add(time.Second)))
			}
			f.create(func(_ *clusterv1.Cluster, cp *v1alpha1.NestedControlPlane) {
				cp.Spec.Restore = request.DeepCopy()
				if c.renew {
					cp.Spec.Restore.RequestedAt = metav1.Now()
				}
			})
			f.Eventually(f.controlPlane).Should(HaveField("Status.Restore.Phase", c.want))
		})
	}
}
