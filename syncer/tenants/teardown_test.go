package tenants

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
)

func TestTheProgressCountsNamespacesInPlainWords(t *testing.T) {
	g, left := NewWithT(t), []corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, {}}
	g.Expect(waitingFor(left)).To(Equal("Waiting for 2 super namespaces to go, such as a"))
	g.Expect(waitingFor(left[:1])).To(Equal("Waiting for the super namespace a to go"))
}

func TestASetAsideVolumeIsKeptAsIfTheTenantHadRetainedIt(t *testing.T) {
	g := NewWithT(t)
	nc := &infrav1.NestedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "team"}, Spec: infrav1.NestedClusterSpec{TenantID: "id"}}
	claim := &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "disk"}, ObjectMeta: metav1.ObjectMeta{
		Namespace: mapping.Tenant{Name: "demo", ID: "id"}.Namespace("shop"), Name: "data", UID: "copy",
		Labels: map[string]string{keys.Tenant: "id", keys.SetAside: "true"}, Annotations: map[string]string{keys.Namespace: "shop"},
	}}
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Spec: corev1.PersistentVolumeSpec{
		PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
		ClaimRef:                      &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
	}}
	c := fake.NewClientBuilder().WithObjects(claim, volume).Build()
	// A teardown does it again at each look.
	for range 2 {
		g.Expect(superCluster{c, c}.retainVolumes(t.Context(), nc)).To(Succeed())
	}
	g.Expect(c.Get(t.Context(), client.ObjectKeyFromObject(volume), volume)).To(Succeed())
	g.Expect(retained.Returned(volume)).To(And(
		HaveField("Spec.PersistentVolumeReclaimPolicy", corev1.PersistentVolumeReclaimRetain),
		HaveField("Labels", Equal(map[string]string{keys.Tenant: "id"})),
		HaveField("Annotations", Equal(map[string]string{keys.LastClaim: "shop/data", keys.SuperReclaimPolicy: "Delete"})),
	))

	g.Expect(retained.Free(t.Context(), c, c, "id", "team")).To(Succeed())
	g.Expect(c.Get(t.Context(), client.ObjectKeyFromObject(volume), volume)).To(Succeed())
	g.Expect(volume.Spec.PersistentVolumeReclaimPolicy).To(Equal(corev1.PersistentVolumeReclaimDelete))
}
