package cellrequest

import (
	"math/rand/v2"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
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

func TestChoicesAreAllThatFitCheapestFirst(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 2))
	architectures, markets := []infrav1.Architecture{"amd64", "arm64"}, []infrav1.Market{infrav1.OnDemand, infrav1.Spot}
	for range 500 {
		class := &infrav1.CellClassSpec{Images: []infrav1.CellImage{{Architecture: architectures[random.IntN(2)]}}, Spot: random.IntN(2) == 0}
		r := Request{MilliCPU: random.Int64N(8000), Memory: random.Int64N(8) << 30, GPUs: random.Int64N(2)}
		var offerings, want []cloud.Offering
		for i := range 30 {
			o := cloud.Offering{
				Type: strconv.Itoa(i), Architecture: architectures[random.IntN(2)], Market: markets[random.IntN(2)],
				CPUs: 1 << random.IntN(4), Memory: 1 << (30 + random.IntN(4)), GPUs: random.Int64N(2), Price: cellcost.Price(30 - i),
			}
			offerings = append(offerings, o)
			// With whole GiB up to 8, a type has room exactly when it is larger than the pod.
			if o.Architecture == class.Images[0].Architecture && (o.Market == infrav1.Spot) == class.Spot &&
				o.CPUs*1000 >= r.MilliCPU && o.Memory > r.Memory && o.GPUs == r.GPUs {
				want = append([]cloud.Offering{o}, want...)
			}
		}
		got, err := r.Choices(class, offerings)
		g.Expect(got).To(Equal(want))
		g.Expect(err != nil).To(Equal(want == nil))
	}
}
