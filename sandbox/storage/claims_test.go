package storage

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
)

func TestUnsupportedClaims(t *testing.T) {
	g := NewWithT(t)
	placed := metav1.ObjectMeta{Annotations: map[string]string{volume.AnnSelectedNode: "node-1"}}
	g.Expect(unsupported(&corev1.PersistentVolumeClaim{ObjectMeta: placed})).To(BeEmpty())
	g.Expect(unsupported(&corev1.PersistentVolumeClaim{})).To(ContainSubstring("WaitForFirstConsumer"))
	for field, spec := range map[string]corev1.PersistentVolumeClaimSpec{
		"spec.volumeMode": {VolumeMode: new(corev1.PersistentVolumeBlock)},
		"spec.selector":   {Selector: &metav1.LabelSelector{}},
		"spec.dataSource": {DataSourceRef: &corev1.TypedObjectReference{}},
	} {
		g.Expect(unsupported(&corev1.PersistentVolumeClaim{ObjectMeta: placed, Spec: spec})).To(HavePrefix(field))
	}
}
