// Package cellrequest reads what a pod asks of its VM, and says whether a cell can run it. It calls no server.
package cellrequest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	podresource "k8s.io/component-helpers/resource"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// GPU is the resource by which a pod asks for GPUs.
const GPU corev1.ResourceName = "nvidia.com/gpu"

const (
	gib        = 1 << 30
	maxDiskGiB = 16384
)

var exponent = regexp.MustCompile(`[eE][-+0-9]`)

// Annotations are the keys that Read reads.
var Annotations = []string{keys.CellClass, keys.CellType, keys.CellArchitecture, keys.CellSpot, keys.CellDisk}

// Request is what a pod asks of its VM. A field that is zero or nil takes the class's default.
type Request struct {
	Class, Type  string
	Architecture infrav1.Architecture
	Spot         *bool
	// DiskGiB is the size of the whole disk, and StorageGiB the pod's ephemeral storage.
	DiskGiB, StorageGiB    int32
	MilliCPU, Memory, GPUs int64
}

// Read returns the request of a pod with that spec and those annotations. An error names the field at fault.
func Read(annotations map[string]string, spec *corev1.PodSpec) (Request, error) {
	r := Request{
		Class: annotations[keys.CellClass], Type: annotations[keys.CellType],
		Architecture: infrav1.Architecture(annotations[keys.CellArchitecture]),
	}
	invalid := func(key, want string) error {
		return fmt.Errorf("annotation %s: %.80q is not %s", key, annotations[key], want)
	}
	if r.Class != "" && (len(r.Class) > validation.LabelValueMaxLength || len(validation.IsDNS1123Subdomain(r.Class)) > 0) {
		return Request{}, invalid(keys.CellClass, "the name of a CellClass")
	}
	if len(validation.IsValidLabelValue(r.Type)) > 0 {
		return Request{}, invalid(keys.CellType, "the name of a machine type")
	}
	if r.Architecture != "" && r.Architecture != "amd64" && r.Architecture != "arm64" {
		return Request{}, invalid(keys.CellArchitecture, "amd64 or arm64")
	}
	if text := annotations[keys.CellSpot]; text != "" {
		spot, err := strconv.ParseBool(text)
		if err != nil {
			return Request{}, invalid(keys.CellSpot, `"true" or "false"`)
		}
		r.Spot = &spot
	}
	if text := annotations[keys.CellDisk]; text != "" {
		var ok bool
		if r.DiskGiB, ok = parseDisk(text); !ok {
			return Request{}, invalid(keys.CellDisk, fmt.Sprintf("a size from 1Gi to %dGi", maxDiskGiB))
		}
	}
	if err := r.readResources(spec); err != nil {
		return Request{}, err
	}
	return r, nil
}

func parseDisk(text string) (int32, bool) {
	// A quantity with a long exponent takes long to compare.
	if len(text) > 16 || exponent.MatchString(text) {
		return 0, false
	}
	size, err := resource.ParseQuantity(text)
	if err != nil || size.CmpInt64(gib) < 0 || size.CmpInt64(maxDiskGiB*gib) > 0 {
		return 0, false
	}
	return wholeGiB(size.Value()), true
}

// readResources sizes the VM for the larger of the pod's requests and limits, because a VM has no spare capacity to
// burst into.
func (r *Request) readResources(spec *corev1.PodSpec) error {
	pod := &corev1.Pod{Spec: *spec}
	requests := podresource.PodRequests(pod, podresource.PodResourcesOptions{})
	limits := podresource.PodLimits(pod, podresource.PodResourcesOptions{})
	var err error
	need := func(name corev1.ResourceName, limit int64) *resource.Quantity {
		amount := requests[name]
		if limit := limits[name]; limit.Cmp(amount) > 0 {
			amount = limit
		}
		if amount.CmpInt64(limit) > 0 {
			err = fmt.Errorf("resources: no VM has %s of %s", &amount, name)
		}
		return &amount
	}
	r.MilliCPU = need(corev1.ResourceCPU, 1<<20).MilliValue()
	r.Memory = need(corev1.ResourceMemory, 1<<60).Value()
	r.GPUs = need(GPU, 1<<20).Value()
	r.StorageGiB = wholeGiB(need(corev1.ResourceEphemeralStorage, maxDiskGiB*gib).Value())
	return err
}

func wholeGiB(bytes int64) int32 { return int32((bytes + gib - 1) / gib) }

// Disk returns the size of the VM's disk in GiB.
func (r Request) Disk(class *infrav1.CellClassSpec) int32 {
	if r.DiskGiB > 0 {
		return r.DiskGiB
	}
	return min(class.Disk.SizeGiB+r.StorageGiB, maxDiskGiB)
}

// Check returns why no cell can run the pod, or nil.
func Check(pod *corev1.Pod) error {
	if podspec.IsDaemon(pod) {
		return errors.New("a DaemonSet's pods do not run in cells")
	}
	if pod.Spec.RuntimeClassName != nil {
		return errors.New("spec.runtimeClassName: a cell has only the default runtime")
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		return errors.New("spec.resourceClaims: a cell has no resource drivers")
	}
	for i, v := range pod.Spec.Volumes {
		if v.ConfigMap == nil && v.Secret == nil && v.Projected == nil && v.DownwardAPI == nil && v.EmptyDir == nil &&
			v.HostPath == nil && v.Image == nil {
			return fmt.Errorf("spec.volumes[%d]: a cell cannot mount %q: it has no claims, network volumes or CSI drivers", i, v.Name)
		}
	}
	for source := range podspec.Projections(&pod.Spec) {
		if source.ClusterTrustBundle != nil || source.PodCertificate != nil {
			return errors.New("spec.volumes: a cell has no clusterTrustBundle or podCertificate projections")
		}
	}
	return nil
}

// CheckIntent refuses a pod of the super cluster that reached the cell node only by tolerating every taint. Admission
// checks the right to use a class only for a pod that names a class, the node or its taint.
func CheckIntent(pod *corev1.Pod) error {
	tolerates := func(key string) bool {
		return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == key })
	}
	if _, named := pod.Annotations[keys.CellClass]; !named && tolerates("") && !tolerates(keys.CellNode) {
		return errors.New("spec.tolerations: a pod that tolerates every taint gets a cell only if it names a CellClass, or the taint " + keys.CellNode)
	}
	return nil
}

// String lists what a machine type must have to fit the request.
func (r Request) String() string {
	needs := []string{
		"cpu " + resource.NewMilliQuantity(r.MilliCPU, resource.DecimalSI).String(),
		"memory " + resource.NewQuantity(r.Memory, resource.BinarySI).String(),
	}
	if r.GPUs > 0 {
		needs = append(needs, fmt.Sprintf("%s %d", GPU, r.GPUs))
	}
	if r.Architecture != "" {
		needs = append(needs, "architecture "+string(r.Architecture))
	}
	if r.Type != "" {
		needs = append(needs, "the name "+r.Type)
	}
	return strings.Join(needs, ", ")
}
