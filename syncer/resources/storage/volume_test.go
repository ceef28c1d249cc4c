package storage

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTranslateVolumeHidesTheSuperSide(t *testing.T) {
	hidden := map[string]string{"key": "hidden"}
	for driver, source := range map[string]corev1.PersistentVolumeSource{
		"disk.example.com": {CSI: &corev1.CSIPersistentVolumeSource{
			Driver: "disk.example.com", VolumeHandle: "hidden", VolumeAttributes: hidden, NodeStageSecretRef: &corev1.SecretReference{Name: "hidden"},
		}},
		"nested.cluster.x-k8s.io": {NFS: &corev1.NFSVolumeSource{Server: "hidden", Path: "/hidden"}},
	} {
		t.Run(driver, func(t *testing.T) {
			g := NewWithT(t)
			superVolume := &corev1.PersistentVolume{
				ObjectMeta: metav1.ObjectMeta{
					Name: "pv", Annotations: hidden, Finalizers: []string{"hidden"},
					Labels: map[string]string{"key": "hidden", corev1.LabelTopologyZone: "north"},
				},
				Spec: corev1.PersistentVolumeSpec{
					PersistentVolumeSource: source, MountOptions: []string{"hidden"},
					ClaimRef: &corev1.ObjectReference{Namespace: "hidden", UID: "hidden"},
				},
			}
			view := translateVolume(superVolume, nil)
			g.Expect(json.Marshal(view)).NotTo(ContainSubstring("hidden"))
			g.Expect(view.Spec.CSI.Driver).To(Equal(driver))
			g.Expect(view.Labels).To(HaveKeyWithValue(corev1.LabelTopologyZone, "north"))
		})
	}
}
