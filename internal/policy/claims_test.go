package policy

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

func TestCheckClaim(t *testing.T) {
	type spec = corev1.PersistentVolumeClaimSpec
	from := func(group, kind, namespace string) spec {
		return spec{DataSourceRef: &corev1.TypedObjectReference{APIGroup: &group, Kind: kind, Name: "source", Namespace: &namespace}}
	}
	p := Policy{Profile: "p", TenantProfileSpec: infrav1.TenantProfileSpec{Classes: infrav1.Classes{Storage: infrav1.Patterns{"ssd-*"}}}}
	for name, c := range map[string]struct {
		spec           spec
		class, refusal string
	}{
		"an allowed class":        {class: "ssd-1"},
		"another class":           {class: "gold", refusal: `profile "p" does not allow the class "gold"`},
		"no class":                {refusal: "without a class"},
		"no class, but a volume":  {spec: spec{VolumeName: "kept"}},
		"a volume of a bad class": {spec: spec{VolumeName: "kept"}, class: "gold", refusal: `"gold"`},
		"a selector":              {spec: spec{Selector: &metav1.LabelSelector{}}, class: "ssd-1", refusal: "spec.selector"},
		"attributes":              {spec: spec{VolumeAttributesClassName: new("fast")}, class: "ssd-1", refusal: "volumeAttributesClassName"},
		"a clone":                 {spec: from("", "PersistentVolumeClaim", ""), class: "ssd-1"},
		"a snapshot":              {spec: from("snapshot.storage.k8s.io", "VolumeSnapshot", "shop"), class: "ssd-1"},
		"another namespace":       {spec: from("", "PersistentVolumeClaim", "bank"), class: "ssd-1", refusal: "another namespace"},
		"a populator":             {spec: from("example.com", "VolumeSnapshot", ""), class: "ssd-1", refusal: "other than a claim"},
	} {
		t.Run(name, func(t *testing.T) {
			err := p.CheckClaim(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}, Spec: c.spec}, c.class)
			if c.refusal == "" {
				NewWithT(t).Expect(err).To(Succeed())
			} else {
				NewWithT(t).Expect(err).To(MatchError(ContainSubstring(c.refusal)))
			}
		})
	}
}
