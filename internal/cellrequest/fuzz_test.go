package cellrequest

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func FuzzAnnotations(f *testing.F) {
	f.Add("default", "t3.nano", "true", "20Gi")
	f.Add("", "", "", "1e99999999")
	f.Fuzz(func(t *testing.T, class, kind, spot, disk string) {
		r, err := Read(map[string]string{keys.CellClass: class, keys.CellType: kind, keys.CellSpot: spot, keys.CellDisk: disk}, &corev1.PodSpec{})
		g := NewWithT(t)
		if err != nil {
			g.Expect(len(err.Error())).To(BeNumerically("<", 1024))
		} else if disk != "" {
			g.Expect(r.DiskGiB).To(And(BeNumerically(">=", 1), BeNumerically("<=", maxDiskGiB)))
		}
	})
}
