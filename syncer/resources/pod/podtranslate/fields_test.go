package podtranslate

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// What becomes of each field of a PodSpec. A new one may name something, or give power, in the super cluster.
var (
	keptFields = strings.Fields(`RestartPolicy TerminationGracePeriodSeconds ActiveDeadlineSeconds HostNetwork HostPID HostIPC
		ShareProcessNamespace SecurityContext Hostname HostAliases ReadinessGates RuntimeClassName EnableServiceLinks
		SetHostnameAsFQDN OS HostUsers SchedulingGates Resources HostnameOverride`)
	clearedFields = strings.Fields(`EphemeralContainers DeprecatedServiceAccount Subdomain PriorityClassName Priority
		PreemptionPolicy Overhead EvictionResponders`)
	translatedFields = strings.Fields(`Volumes InitContainers Containers DNSPolicy DNSConfig NodeSelector NodeName Affinity Tolerations
		TopologySpreadConstraints ServiceAccountName AutomountServiceAccountToken ImagePullSecrets SchedulerName`)
	refusedFields = strings.Fields(`ResourceClaims SchedulingGroup`)
)

func fieldNames[T any]() (names []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if len(field.Index) == 1 {
			names = append(names, field.Name)
		}
	}
	return names
}

func TestEveryFieldHasADecision(t *testing.T) {
	g := NewWithT(t)
	g.Expect(fieldNames[corev1.PodSpec]()).To(ConsistOf(slices.Concat(keptFields, clearedFields, translatedFields, refusedFields)))
}

// oneOf fills a single member of a union, as validation demands.
func oneOf[T any](union *T, c randfill.Continue) {
	value := reflect.ValueOf(union).Elem()
	value.SetZero()
	member := value.Field(c.Intn(value.NumField()))
	member.Set(reflect.New(member.Type().Elem()))
	c.Fill(member.Interface())
}

// forRandomPods checks pods whose every reference is to a name that must be mapped.
func forRandomPods(t *testing.T, check func(*WithT, *corev1.Pod)) {
	t.Helper()
	for seed := range int64(150) {
		pod := newPod()
		filler := randfill.NewWithSeed(seed).NilChance(0.2).NumElements(1, 3).Funcs(
			oneOf[corev1.VolumeSource], oneOf[corev1.VolumeProjection], oneOf[corev1.EnvVarSource],
			func(r *corev1.LocalObjectReference, _ randfill.Continue) { r.Name = mapping.RootCA },
			func(v *corev1.SecretVolumeSource, _ randfill.Continue) { v.SecretName = mapping.RootCA },
			func(v *corev1.AzureFileVolumeSource, _ randfill.Continue) { v.SecretName = mapping.RootCA },
			func(r *corev1.ResourceRequirements, _ randfill.Continue) {
				r.Requests, r.Limits = amounts("1", "8Mi"), amounts("2", "9Mi")
			},
			func(*metav1.ObjectMeta, randfill.Continue) {},
		)
		filler.Fill(&pod.Spec)
		filler.Fill(&pod.Labels)
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "main"})
		if seed%2 == 0 {
			pod.Spec.NodeName, pod.Spec.HostnameOverride, pod.Spec.OS = "", nil, nil
		}
		check(NewWithT(t), pod)
	}
}

// find returns every T within a value. It shares nothing with the code under test.
func find[T any](v reflect.Value) (found []T) {
	if v.Type() == reflect.TypeFor[T]() {
		return []T{v.Interface().(T)}
	}
	switch {
	case v.Kind() == reflect.Pointer && !v.IsNil():
		return find[T](v.Elem())
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			found = append(found, find[T](v.Index(i))...)
		}
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				found = append(found, find[T](v.Field(i))...)
			}
		}
	}
	return found
}

func TestFieldsAreKeptOrClearedAsDecided(t *testing.T) {
	forRandomPods(t, func(g *WithT, pod *corev1.Pod) {
		original, copied := reflect.ValueOf(pod.Spec), reflect.ValueOf(copyOf(trusted, pod).Spec)
		for _, name := range keptFields {
			g.Expect(copied.FieldByName(name).Interface()).To(Equal(original.FieldByName(name).Interface()), name)
		}
		for _, name := range clearedFields {
			g.Expect(copied.FieldByName(name).IsZero()).To(BeTrue(), name)
		}
	})
}

func TestTranslationChangesNoInputAndSettles(t *testing.T) {
	forRandomPods(t, func(g *WithT, pod *corev1.Pod) {
		before := pod.DeepCopy()
		copied := copyOf(trusted, pod)
		sent := copied.DeepCopy()
		g.Expect(Resized(pod, copied)).To(BeNil())
		g.Expect(Updated(trusted, pod, copied, true)).To(Equal(sent))
		g.Expect(Dropped(trusted, pod, copied)).To(BeEmpty())
		for _, debugger := range NewEphemeralContainers(pod, copied) {
			WithEphemeralContainer(copied, debugger)
		}
		References(pod)
		g.Expect(pod).To(Equal(before))
		g.Expect(copied).To(Equal(sent))
	})
}

func TestNoSuperTokenOrUnmappedNameSurvives(t *testing.T) {
	forRandomPods(t, func(g *WithT, pod *corev1.Pod) {
		copied := copyOf(trusted, pod)
		for _, debugger := range NewEphemeralContainers(pod, copied) {
			copied = WithEphemeralContainer(copied, debugger)
		}
		spec := reflect.ValueOf(copied.Spec)
		g.Expect(find[string](spec)).NotTo(ContainElement(mapping.RootCA))
		g.Expect(find[corev1.ServiceAccountTokenProjection](spec)).To(BeEmpty())
		g.Expect(find[corev1.EphemeralVolumeSource](spec)).To(BeEmpty())
		g.Expect(copied.Spec.ServiceAccountName).To(Equal(Account))
		g.Expect(copied.Spec.AutomountServiceAccountToken).To(HaveValue(BeFalse()))
		for c := range podspec.Containers(&copied.Spec) {
			if c.Name != mapping.HelperContainer {
				g.Expect(c.EnvFrom[0].ConfigMapRef.Name).To(Equal(APIVariables), "first, so that the user's win")
			}
		}
	})
}

func TestDroppedNamesWhatTheServerLeftOut(t *testing.T) {
	g, pod := NewWithT(t), newPod()
	pod.Spec.HostUsers, pod.Spec.Containers[0].Lifecycle = new(false), &corev1.Lifecycle{StopSignal: new(corev1.SIGUSR1)}
	copied := copyOf(hardened, pod)
	copied.Spec.HostUsers, copied.Spec.Containers[0].Lifecycle.StopSignal = nil, nil
	copied.Spec.Containers = slices.Insert(copied.Spec.Containers, 0, corev1.Container{Name: "injected"})
	g.Expect(Dropped(hardened, pod, copied)).To(ConsistOf("spec.hostUsers", "spec.containers[main].lifecycle.stopSignal"))
}
