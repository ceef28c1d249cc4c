package podtranslate

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

func defaulting(requests, limits corev1.ResourceList) translate.Settings {
	s := hardened
	s.Policy.DefaultResources = infrav1.DefaultResources{Requests: requests, Limits: limits}
	return s
}

func TestDefaultResources(t *testing.T) {
	type sizes = corev1.ResourceRequirements
	small, limiting := sizes{Requests: amounts("5m", "32Mi")}, defaulting(nil, amounts("1", "1Gi"))
	cpu := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}
	for name, c := range map[string]struct {
		settings     translate.Settings
		stated, want []sizes
	}{
		"nothing stated":    {hardened, []sizes{{}, {}}, []sizes{small, small}},
		"zero stated":       {hardened, []sizes{{Requests: amounts("0", "0")}}, []sizes{small}},
		"CPU stated":        {hardened, []sizes{{Requests: cpu}}, []sizes{{Requests: amounts("2", "32Mi")}}},
		"a pod that counts": {hardened, []sizes{small, {}}, []sizes{small, {}}},
		"a lower limit": {
			hardened, []sizes{{Requests: amounts("0", "0"), Limits: amounts("1m", "8Mi")}}, []sizes{{Requests: amounts("1m", "8Mi"), Limits: amounts("1m", "8Mi")}},
		},
		"trusted":    {trusted, []sizes{{}}, []sizes{{}}},
		"turned off": {defaulting(amounts("0", "0"), nil), []sizes{{}}, []sizes{{}}},
		"limits": {
			limiting, []sizes{{Requests: amounts("2", "64Mi")}, {}},
			[]sizes{{Requests: amounts("2", "64Mi"), Limits: amounts("2", "1Gi")}, {Requests: small.Requests, Limits: amounts("1", "1Gi")}},
		},
	} {
		g, pod := NewWithT(t), newPod()
		pod.Spec.Containers = nil
		for _, stated := range c.stated {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Resources: stated})
		}
		before := pod.DeepCopy()
		copied := copyOf(c.settings, pod)
		for i, want := range c.want {
			g.Expect(copied.Spec.Containers[i].Resources).To(Equal(want), name)
		}
		g.Expect(pod).To(Equal(before), name)
	}
}

func TestACopyFromBeforeTheDefaultsIsLeftAlone(t *testing.T) {
	g, pod := NewWithT(t), newPod()
	older := copyOf(defaulting(amounts("0", "0"), nil), pod)
	g.Expect(Resized(pod, older)).To(BeNil())
	g.Expect(Updated(hardened, pod, older, true)).To(Equal(older))
	g.Expect(Dropped(hardened, pod, older)).To(Equal(Dropped(hardened, pod, copyOf(hardened, pod))))
}

func TestPodLevelResourcesGetTheDefaultAndKeepItInAResize(t *testing.T) {
	g, pod := NewWithT(t), newPod()
	pod.Spec.Resources = &corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}}
	copied := copyOf(hardened, pod)
	g.Expect(copied.Spec.Resources.Requests).To(Equal(amounts("1", "32Mi")))
	g.Expect(copied.Spec.Containers[0].Resources).To(BeZero())
	pod.Spec.Resources.Requests[corev1.ResourceCPU] = resource.MustParse("2")
	g.Expect(Resized(pod, copied).Spec.Resources.Requests).To(Equal(amounts("2", "32Mi")))
}

func TestADefaultLimitFollowsAResize(t *testing.T) {
	for _, c := range []struct {
		class            corev1.PodQOSClass
		from, to, limits corev1.ResourceList
	}{
		{corev1.PodQOSBurstable, amounts("100m", "64Mi"), amounts("200m", "64Mi"), amounts("1", "1Gi")},
		{corev1.PodQOSBurstable, amounts("100m", "64Mi"), amounts("2", "1Gi"), amounts("2001m", "1025Mi")},
		{corev1.PodQOSGuaranteed, amounts("2", "2Gi"), amounts("500m", "2Gi"), amounts("500m", "2Gi")},
	} {
		pod := newPod()
		pod.Spec.Containers[0].Resources.Requests = c.from
		copied := copyOf(defaulting(nil, amounts("1", "1Gi")), pod)
		copied.Status.QOSClass, pod.Spec.Containers[0].Resources.Requests = c.class, c.to
		NewWithT(t).Expect(Resized(pod, copied).Spec.Containers[0].Resources).To(BeComparableTo(corev1.ResourceRequirements{Requests: c.to, Limits: c.limits}))
	}
}
