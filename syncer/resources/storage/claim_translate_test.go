package storage

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

func sizedClaim(request, capacity string, phase corev1.PersistentVolumeClaimPhase) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "data"}}
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(request)}
	claim.Status.Phase, claim.Status.Capacity = phase, corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(capacity)}
	return claim
}

func TestTranslateClaimForgesNoBinding(t *testing.T) {
	g := NewWithT(t)
	var s translate.Settings
	s.Policy.Metadata.AllowedAnnotations = infrav1.Patterns{"*"}
	original := sizedClaim("1Gi", "1Gi", corev1.ClaimBound)
	original.Annotations = map[string]string{"note": "kept"}
	forged := []string{volume.AnnBindCompleted, volume.AnnStorageProvisioner, volume.AnnSelectedNode, corev1.BetaStorageClassAnnotation}
	for _, key := range forged {
		original.Annotations[key] = "forged"
	}
	original.Spec.VolumeName = "theirs"
	original.Spec.DataSourceRef = &corev1.TypedObjectReference{Kind: "PersistentVolumeClaim", Name: "source", Namespace: new("shop")}

	copied := translateClaim(s, original, "ssd", "")
	g.Expect(copied.Annotations).To(And(HaveKey("note"), Not(ContainElement("forged"))))
	g.Expect(copied.Status).To(BeZero())
	g.Expect(copied.Spec).To(Equal(corev1.PersistentVolumeClaimSpec{
		StorageClassName: new("ssd"), Resources: original.Spec.Resources,
		DataSource: &corev1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: "source"},
	}))
}

func TestClaimRequests(t *testing.T) {
	for name, c := range map[string]struct {
		original string
		copied   *corev1.PersistentVolumeClaim
		want     string
	}{
		"growth":                     {"2Gi", sizedClaim("1Gi", "1Gi", corev1.ClaimBound), "2Gi"},
		"growth within the capacity": {"2Gi", sizedClaim("1Gi", "4Gi", corev1.ClaimBound), "2Gi"},
		"growth before binding":      {"2Gi", sizedClaim("1Gi", "0", corev1.ClaimPending), "1Gi"},
		"a failed growth taken back": {"2Gi", sizedClaim("9Gi", "1Gi", corev1.ClaimBound), "2Gi"},
		"grown copied":               {"1Gi", sizedClaim("3Gi", "3Gi", corev1.ClaimBound), "3Gi"},
	} {
		t.Run(name, func(t *testing.T) {
			requests := claimRequests(sizedClaim(c.original, "1Gi", corev1.ClaimBound), c.copied)
			NewWithT(t).Expect(requests.Storage().String()).To(Equal(c.want))
		})
	}
}

func TestClaimStatusPhase(t *testing.T) {
	const pending, bound, lost = corev1.ClaimPending, corev1.ClaimBound, corev1.ClaimLost
	for name, c := range map[string]struct {
		original, copied, want corev1.PersistentVolumeClaimPhase
	}{
		"refused":              {pending, "", pending},
		"waiting":              {pending, pending, pending},
		"bound":                {pending, bound, bound},
		"the volume is gone":   {bound, lost, lost},
		"the copy is gone":     {bound, "", lost},
		"the new copy waits":   {bound, pending, lost},
		"the volume came back": {lost, bound, bound},
	} {
		t.Run(name, func(t *testing.T) {
			original := sizedClaim("1Gi", "1Gi", c.original)
			original.Spec.VolumeName = "pv"
			var copied *corev1.PersistentVolumeClaim
			if c.copied != "" {
				copied = sizedClaim("1Gi", "1Gi", c.copied)
			}
			NewWithT(t).Expect(claimStatus(translate.Settings{}, original, copied).Phase).To(Equal(c.want))
		})
	}
}

func TestClaimStatusSpeaksInTenantNames(t *testing.T) {
	s := translate.Settings{Tenant: mapping.Tenant{Name: "red", ID: "id"}}
	copied := sizedClaim("1Gi", "1Gi", corev1.ClaimBound)
	copied.Status.Conditions = []corev1.PersistentVolumeClaimCondition{{Message: "resizing " + s.Namespace("shop") + "/data"}}
	status := claimStatus(s, sizedClaim("1Gi", "1Gi", corev1.ClaimBound), copied)
	NewWithT(t).Expect(status.Conditions).To(ConsistOf(HaveField("Message", "resizing shop/data")))
}
