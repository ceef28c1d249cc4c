package podtranslate

import (
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"
)

// collectFields returns each field that a pod's spec can hold, as Type.Field. It does not look into what a decision covers whole.
func collectFields(of reflect.Type, whole, found sets.Set[string]) {
	for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice || of.Kind() == reflect.Map {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct || of.PkgPath() != reflect.TypeFor[corev1.PodSpec]().PkgPath() {
		return
	}
	for field := range of.Fields() {
		if name := of.Name() + "." + field.Name; !found.Has(name) {
			found.Insert(name)
			if !whole.Has(name) {
				collectFields(field.Type, whole, found)
			}
		}
	}
}

// A field that a later Kubernetes adds is copied as it is once k8s.io/api is upgraded, unless someone decides otherwise.
func TestEveryFieldAtAnyDepthHasBeenReviewed(t *testing.T) {
	g := NewWithT(t)
	content, err := os.ReadFile("testdata/pod-fields.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	var decisions map[string]map[string]string
	g.Expect(yaml.UnmarshalStrict(content, &decisions)).To(Succeed())
	g.Expect(slices.Collect(maps.Keys(decisions))).To(ConsistOf("harmless", "translated", "checked", "replaced", "refused", "unconfined"))

	reviewed, whole, found := sets.New[string](), sets.New[string](), sets.New[string]()
	for decision, byType := range decisions {
		for of, fields := range byType {
			for field := range strings.FieldsSeq(fields) {
				g.Expect(reviewed).NotTo(HaveKey(of + "." + field))
				reviewed.Insert(of + "." + field)
				if decision == "replaced" || decision == "refused" || decision == "unconfined" {
					whole.Insert(of + "." + field)
				}
			}
		}
	}
	collectFields(reflect.TypeFor[corev1.PodSpec](), whole, found)
	g.Expect(sets.List(found.Difference(reviewed))).To(BeEmpty(), "decide what these may do in the super cluster, and add them to testdata/pod-fields.yaml")
	g.Expect(sets.List(reviewed.Difference(found))).To(BeEmpty(), "a pod no longer has these")
}
