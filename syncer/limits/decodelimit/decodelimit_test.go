package decodelimit

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

func decode(mediaType string, data []byte) error {
	d, err := runtime.NewClientNegotiator(Serializer(scheme.Codecs.WithoutConversion(), scheme.Scheme), corev1.SchemeGroupVersion).Decoder(mediaType, nil)
	if err == nil {
		_, _, err = d.Decode(data, nil, nil)
	}
	return err
}

func podList(raw []byte) []byte {
	envelope, _ := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Raw: raw}).Marshal()
	return slices.Concat(protobufPrefix, envelope)
}

func TestOnlyWhatInflatesIsRefused(t *testing.T) {
	g := NewWithT(t)
	least := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "a"}}}}
	honest, err := (&corev1.PodList{Items: slices.Repeat([]corev1.Pod{least}, 500)}).Marshal()
	g.Expect(err).NotTo(HaveOccurred())
	inJSON := func(item string) []byte {
		return []byte(`{"apiVersion": "v1", "kind": "PodList", "items": [` + strings.Repeat(item+",", 10000) + `{}]}`)
	}
	// A pod, its spec, and twenty containers with nothing in them.
	hollow := slices.Concat([]byte{0x12, 42, 0x12, 40}, bytes.Repeat([]byte{0x12, 0}, 20))
	for name, c := range map[string]struct {
		mediaType string
		data      []byte
		want      OmegaMatcher
	}{
		"the least of pods":  {runtime.ContentTypeProtobuf, podList(honest), Succeed()},
		"empty pods":         {runtime.ContentTypeProtobuf, podList(bytes.Repeat([]byte{0x12, 0}, 10000)), MatchError(ErrInflated)},
		"empty containers":   {runtime.ContentTypeProtobuf, podList(bytes.Repeat(hollow, 500)), MatchError(ErrInflated)},
		"brackets in a name": {runtime.ContentTypeJSON, inJSON(`{"metadata": {"name": "\"[,,,,,,,,", "namespace": "default"}}`), Succeed()},
		"empty pods in JSON": {runtime.ContentTypeJSON, inJSON("null"), MatchError(ErrInflated)},
		"YAML":               {runtime.ContentTypeYAML, []byte("{apiVersion: v1, kind: Pod}"), MatchError(ContainSubstring("no serializers"))},
	} {
		g.Expect(decode(c.mediaType, c.data)).To(c.want, name)
	}
	g.Expect(int(reflect.TypeFor[corev1.Pod]().Size())).To(BeNumerically("<=", largestItem))
}

func TestASchemaWithNoDescriptionsFitsAndOneWithNoEndDoesNot(t *testing.T) {
	g := NewWithT(t)
	wide := apiextensionsv1.JSONSchemaProps{Properties: map[string]apiextensionsv1.JSONSchemaProps{}}
	for i := range 1000 {
		wide.Properties[fmt.Sprint(i)] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	}
	deep := &apiextensionsv1.JSONSchemaProps{}
	for range maxDepth {
		deep = &apiextensionsv1.JSONSchemaProps{Not: deep}
	}
	for schema, sign := range map[*apiextensionsv1.JSONSchemaProps]string{&wide: ">", deep: "<"} {
		data, err := schema.Marshal()
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(spend(factor*len(data), reflect.TypeOf(*schema), data, maxDepth)).To(BeNumerically(sign, 0))
	}
}

func FuzzWeighing(f *testing.F) {
	f.Add([]byte{0x12, 4, 0x12, 2, 0x12, 0})
	f.Add([]byte(`{"items": [{}, "\\"]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var list corev1.PodList
		if left := spend(1<<40, reflect.TypeOf(list), data, maxDepth); left >= 0 && list.Unmarshal(data) == nil {
			NewWithT(t).Expect(1<<40 - left).To(BeNumerically(">=", len(list.Items)*int(reflect.TypeFor[corev1.Pod]().Size())))
		}
		NewWithT(t).Expect(jsonItems(data)).To(BeNumerically("<=", len(data)))
	})
}
