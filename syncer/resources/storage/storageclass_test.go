package storage

import (
	"testing"

	. "github.com/onsi/gomega"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestDefaultStorage(t *testing.T) {
	class := func(name, marker string, created int64) *storagev1.StorageClass {
		return &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{
			Name: name, Annotations: map[string]string{marker: "true"}, CreationTimestamp: metav1.Unix(created, 0),
		}}
	}
	for want, classes := range map[string][]*storagev1.StorageClass{
		"":       {class("plain", "other", 1)},
		"beta":   {class("plain", "other", 2), class("beta", betaDefaultClassAnnotation, 1)},
		"newest": {class("aged", defaultClassAnnotation, 1), class("newest", defaultClassAnnotation, 2)},
		"first":  {class("second", defaultClassAnnotation, 1), class("first", defaultClassAnnotation, 1)},
	} {
		NewWithT(t).Expect(defaultClass(classes)).To(Equal(want))
	}
}
