package custom

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

type field = infrav1.CustomField

var settings = translate.Settings{Tenant: mapping.Tenant{Name: "acme", ID: "acme-id"}, Source: types.NamespacedName{Namespace: "team"}}

func parse(g *WithT, text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	g.Expect(yaml.Unmarshal([]byte(text), &obj.Object)).To(Succeed())
	obj.SetNamespace("home")
	return obj
}

func noNamespace(string) string { return "" }

func TestToSuper(t *testing.T) {
	shop := settings.Namespace("shop")
	shared := field{Path: "a", Type: infrav1.FieldReference, Shared: []infrav1.SharedObject{{Namespace: "shop", Name: "public"}}}
	restricted := field{Path: "a[*]", Type: infrav1.FieldRestricted, Values: []string{"x", "*.com", "ab*ba", "80"}, Required: true}
	own := field{Path: "a", Type: infrav1.FieldRestricted, Values: []string{"*.{name}.{namespace}.test"}}
	for _, c := range []struct {
		field             field
		in, want, refusal string
		refs              []engine.Key
	}{
		{field: field{Path: "a[*].b", Type: infrav1.FieldNamespace}, in: "a: [{b: shop}, {}, {b: ''}, null]", want: "a: [{b: " + shop + "}, {}, {b: ''}, null]"},
		{field: field{Path: "a.b", Type: infrav1.FieldNamespace}, in: "c: 1", want: "c: 1"},
		{field: field{Path: "a", Type: infrav1.FieldNamespace}, in: "a: [shop]", refusal: "a: the profile expects a namespace's name"},
		{field: field{Path: "a.b", Type: infrav1.FieldRefused}, in: "a: [{b: 1}]", refusal: "a: the profile expects an object"},
		{field: field{Path: "a[*]", Type: infrav1.FieldRefused}, in: "a: {b: 1}", refusal: "a: the profile expects a list"},
		{field: field{Path: "a[*].b", Type: infrav1.FieldRefused}, in: "a: [{}, {b: false}]", refusal: "a[1].b: profile"},
		{field: shared, in: "a: {namespace: shop, name: public}", want: "a: {namespace: shop, name: public}"},
		{field: shared, in: "a: {namespace: shop, name: other}", want: "a: {namespace: " + shop + ", name: other}"},
		{field: shared, in: "a: {name: public}", want: "a: {name: public}"},
		{field: shared, in: "a: {namespace: [shop]}", refusal: "expects an object with a name"},
		{field: restricted, in: "a: [x, a.com, abba, 80]", want: "a: [x, a.com, abba, 80]"},
		{field: own, in: "a: web.acme.team.test", want: "a: web.acme.team.test"},
		{field: own, in: "a: web.other.team.test", refusal: "it allows *.acme.team.test"},
		{field: restricted, in: "a: [x, xx]", refusal: "a[1]: profile"},
		{field: restricted, in: "a: [aba]", refusal: "a[0]: profile"},
		{field: restricted, in: "a: [{b: x}]", refusal: "a single value"},
		{field: restricted, in: "a: []", refusal: "leaving this field out"},
		{
			field: field{Path: "a", Type: infrav1.FieldConfigMap}, in: "a: " + mapping.RootCA, want: "a: " + mapping.Data(mapping.RootCA),
			refs: []engine.Key{{Controller: "ConfigMap", Namespace: "home", Name: mapping.RootCA}},
		},
		{
			field: field{Path: "a", Type: infrav1.FieldSecret}, in: "a: {namespace: shop, name: tls}", want: "a: {namespace: " + shop + ", name: tls}",
			refs: []engine.Key{{Controller: "Secret", Namespace: "shop", Name: "tls"}},
		},
		{field: field{Path: "a", Type: infrav1.FieldNamespaceSelector}, in: "a: {}", want: "a: {matchLabels: {" + keys.Tenant + ": acme-id}}"},
		{field: field{Path: "a", Type: infrav1.FieldNamespaceSelector}, in: "a: {any: true}", refusal: "not a label selector"},
	} {
		t.Run(string(c.field.Type)+" "+c.in, func(t *testing.T) {
			g := NewWithT(t)
			tr, err := toSuper(settings, []field{c.field}, parse(g, c.in))
			if c.refusal != "" {
				g.Expect(err).To(SatisfyAll(MatchError(ContainSubstring(c.refusal)), Satisfy(engine.Refused)))
				return
			}
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(tr.content).To(Equal(content(parse(g, c.want))))
			g.Expect(tr.refs).To(Equal(c.refs))
		})
	}
}

func TestResultNamesAreTheObjectsAlone(t *testing.T) {
	g := NewWithT(t)
	name := func(uid string) string {
		tr, err := toSuper(settings, []field{{Path: "a", Type: infrav1.FieldResultSecret}}, parse(g, "{a: tls, metadata: {uid: "+uid+"}}"))
		g.Expect(err).NotTo(HaveOccurred())
		return tr.content["a"].(string)
	}
	g.Expect(name("one")).NotTo(BeElementOf("tls", name("two"), mapping.Data(name("one"))))
}

func TestStatusToTenant(t *testing.T) {
	fields := []field{
		{Path: "status.in.namespace", Type: infrav1.FieldNamespace},
		{Path: "status.items[*].ref.namespace", Type: infrav1.FieldNamespace},
		{Path: "status.items[*].hidden", Type: infrav1.FieldRefused},
	}
	for in, want := range map[string]string{
		"{in: {namespace: foreign, a: 1}}": "{in: {a: 1}}",
		"{in: {namespace: super-shop}}":    "{in: {namespace: shop}}",
		"{items: [{ref: {namespace: foreign}}, {ref: {namespace: super-shop}, hidden: 1}]}": "{items: [{ref: {namespace: shop}}]}",
		"{message: no " + settings.Namespace("home") + "/web}":                              "{message: no home/web}",
		"{observedGeneration: 7, old: [{observedGeneration: 6}, {observedGeneration: 1}]}":  "{observedGeneration: 3, old: [{observedGeneration: 2}, {observedGeneration: 0}]}",
	} {
		g := NewWithT(t)
		tr, err := toSuper(settings, fields, parse(g, "metadata: {generation: 3}"))
		g.Expect(err).NotTo(HaveOccurred())
		lookup := func(name string) string { return map[string]string{"super-shop": "shop"}[name] }
		g.Expect(tr.statusToTenant(fields, parse(g, "metadata: {generation: 7}\nstatus: "+in), lookup)).To(Equal(parse(g, "status: "+want).Object["status"]))
	}
}

// grow returns a random value in which the steps lead to namespaces, among fields that they do not lead to.
func grow(r *rand.Rand, steps []bool) any {
	if len(steps) == 0 {
		return fmt.Sprint("ns-", r.IntN(5))
	}
	if steps[0] {
		items := []any{}
		for range r.IntN(4) {
			items = append(items, grow(r, steps[1:]))
		}
		return items
	}
	fields := object{"other": int64(r.IntN(9))}
	if r.IntN(5) > 0 {
		fields["f"] = grow(r, steps[1:])
	}
	return fields
}

func TestNamespacesSurviveTheRoundTrip(t *testing.T) {
	g := NewWithT(t)
	for seed := range uint64(300) {
		r, path, steps := rand.New(rand.NewPCG(seed, 0)), "", []bool{}
		for range 1 + r.IntN(4) {
			path, steps = path+".f", append(steps, false)
			if r.IntN(2) == 0 {
				path, steps = path+"[*]", append(steps, true)
			}
		}
		fields := []field{{Path: "spec" + path, Type: infrav1.FieldNamespace}, {Path: "status" + path, Type: infrav1.FieldNamespace}}
		spec := grow(r, steps)
		original := &unstructured.Unstructured{Object: object{"spec": runtime.DeepCopyJSONValue(spec)}}

		tr, err := toSuper(settings, fields, original)
		g.Expect(err).NotTo(HaveOccurred(), "seed %d", seed)
		g.Expect(original.Object["spec"]).To(Equal(spec), "seed %d", seed)
		g.Expect(json.Marshal(tr.content)).NotTo(ContainSubstring("\"ns-"), "seed %d", seed)
		copied := &unstructured.Unstructured{Object: object{"status": tr.content["spec"]}}
		g.Expect(tr.statusToTenant(fields, copied, noNamespace)).To(Equal(spec), "seed %d", seed)

		stranger, err := toSuper(settings, fields, &unstructured.Unstructured{Object: object{}})
		g.Expect(err).NotTo(HaveOccurred())
		status, err := stranger.statusToTenant(fields, copied, noNamespace)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(json.Marshal(status)).NotTo(ContainSubstring("ns-"), "seed %d", seed)
	}
}

func TestCovers(t *testing.T) {
	g := NewWithT(t)
	for actual, want := range map[string]bool{
		"a: [{b: 1}]": true, "{a: [{b: 1, c: 2}], d: 3}": true,
		"a: [{b: 2}]": false, "a: [{b: 1}, {b: 1}]": false, "a: {b: 1}": false, "a: [{b: {}}]": false, "d: 3": false,
	} {
		g.Expect(covers(content(parse(g, actual)), content(parse(g, "a: [{b: 1}]")))).To(Equal(want), actual)
	}
}
