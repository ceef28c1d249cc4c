package cellrequest

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func TestReadNamesTheAnnotationAtFault(t *testing.T) {
	for key, values := range map[string][]string{
		keys.CellClass:        {"Upper", "a/b", "a\nb"},
		keys.CellType:         {"t3 micro", "$(id)"},
		keys.CellArchitecture: {"x86_64"},
		keys.CellSpot:         {"yes"},
		keys.CellDisk:         {"20", "-5Gi", "17Ti", "big", "1e999999999"},
	} {
		for _, value := range values {
			NewWithT(t).Expect(Read(map[string]string{key: value}, &corev1.PodSpec{})).Error().To(MatchError(ContainSubstring(key)), value)
		}
	}
}

func TestReadSizesForTheBusiestMoment(t *testing.T) {
	g := NewWithT(t)
	amounts := func(cpu, memory, storage string) corev1.ResourceList {
		return corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory), "ephemeral-storage": resource.MustParse(storage)}
	}
	spec := &corev1.PodSpec{
		InitContainers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: amounts("3", "1Mi", "0")}}},
		Containers: []corev1.Container{
			{Resources: corev1.ResourceRequirements{Requests: amounts("1", "1Gi", "1Mi"), Limits: amounts("1", "3Gi", "1500Mi")}},
			{Resources: corev1.ResourceRequirements{Requests: amounts("500m", "1Gi", "0")}},
		},
	}
	r, err := Read(nil, spec)
	g.Expect(r, err).To(Equal(Request{MilliCPU: 3000, Memory: 3 << 30, StorageGiB: 2}))
	class := &infrav1.CellClassSpec{Disk: infrav1.CellDisk{SizeGiB: 20}}
	g.Expect(r.Disk(class)).To(BeEquivalentTo(22))
	r, err = Read(map[string]string{keys.CellDisk: "50G"}, spec)
	g.Expect(r.Disk(class), err).To(BeEquivalentTo(47))

	spec.Containers[0].Resources.Limits = amounts("100E", "1Gi", "0")
	g.Expect(Read(nil, spec)).Error().To(MatchError(ContainSubstring("of cpu")))
}
