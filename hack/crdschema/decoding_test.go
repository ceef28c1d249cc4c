package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/apiserver"
)

const (
	seed           = 15
	mutations      = 300
	installTimeout = 3 * time.Minute
)

var (
	// usual are what people write. The other samples are mutations of these.
	usual = []string{"2027-01-02T06:00:00Z", "2028-02-29T23:59:59.123456789-07:30", "1.5Gi", "100m", "12e6", "0", "72h", "1h2m3.5s", "aGk="}
	// unusual are JSON values at the edges of each type.
	unusual = []string{
		`"2027-01-02t06:00:00z"`, `"2027-01-02T06:00:00x5Z"`, `"2027-01-02T06:00:00+99:99"`, `"2027-01-02T06:00:00Ztail"`, `"2027-02-30T06:00:00Z"`,
		`"2027-01-02T24:00:00Z"`, `"2027-01-02T06:00:60Z"`, `"2027-01-02T06:00:00Z\n"`, `"1e1.5"`, `"1e999999999"`, `"1e-999999999"`,
		`"1e99999999999999999999"`, `"9999999h"`, `"3d"`, `"aGk"`, `"a-k="`, `""`, `true`, `[]`, `["a"]`, `[1]`, `{}`, `{"a":1}`, `1`, `-1`, `1.0`, `1.5`,
		`1.0000000001`, `1000000000.5`, `2147483648`, `-2147483649`, `4294967296`, `9223372036854775808`, `1e10`, `1e21`, `1e300`,
	}
	// endless matches the quantities that the decoder would not return from in time.
	endless = regexp.MustCompile(`^"[-+]?[0-9.]+[eE][-+]?[0-9]{4,}"$`)
)

// samples returns JSON values as the API server would store them.
func samples(g Gomega) []json.RawMessage {
	random, texts := rand.New(rand.NewPCG(seed, 0)), slices.Clone(unusual)
	const alphabet = "0123456789999tTzZeE+-:., hmsiK="
	for range mutations {
		text := []byte(usual[random.IntN(len(usual))])
		for range 1 + random.IntN(2) {
			at := random.IntN(len(text))
			text = slices.Replace(text, at, at+random.IntN(2), alphabet[random.IntN(len(alphabet))])
		}
		texts = append(texts, `"`+string(text)+`"`)
	}
	var all []json.RawMessage
	for _, text := range texts {
		var value any
		g.Expect(utiljson.Unmarshal([]byte(text), &value)).To(Succeed())
		stored, err := json.Marshal(value)
		g.Expect(err).NotTo(HaveOccurred())
		all = append(all, stored)
	}
	return all
}

// position is a node of a schema, and the JSON that surrounds a value there.
type position struct {
	schema        props
	before, after string
}

func positions(p position) []position {
	all := []position{p}
	for _, name := range slices.Sorted(maps.Keys(p.schema.Properties)) {
		all = append(all, positions(position{p.schema.Properties[name], p.before + `{"` + name + `":`, "}" + p.after})...)
	}
	if more := p.schema.AdditionalProperties; more != nil && more.Schema != nil {
		all = append(all, positions(position{*more.Schema, p.before + `{"key":`, "}" + p.after})...)
	}
	if p.schema.Items != nil {
		all = append(all, positions(position{*p.schema.Items.Schema, p.before + "[", "]" + p.after})...)
	}
	return all
}

// undecodable returns the samples that the type's decoder fails on in this place.
func (p position) undecodable(t reflect.Type, samples []json.RawMessage) []json.RawMessage {
	decodes := func(value string) bool {
		return utiljson.Unmarshal([]byte(p.before+value+p.after), reflect.New(t).Interface()) == nil
	}
	composite := p.schema.Properties != nil || p.schema.AdditionalProperties != nil || p.schema.Items != nil
	return slices.DeleteFunc(slices.Clone(samples), func(sample json.RawMessage) bool {
		switch text := string(sample); {
		case composite && p.schema.Type == map[byte]string{'{': "object", '[': "array"}[text[0]]:
			return true // Its members have places of their own.
		case endless.MatchString(text):
			return decodes(`"any text"`)
		default:
			return decodes(text)
		}
	})
}

// standalone returns what a node requires of a value whatever surrounds it, which is no more than the CRD requires.
func standalone(s props) props {
	s.Description, s.Default, s.Required, s.XListType, s.XListMapKeys = "", nil, nil, nil, nil
	// Others' rules may refer to members or to the old value.
	s.XValidations = slices.DeleteFunc(slices.Clone(s.XValidations), func(rule apiextensionsv1.ValidationRule) bool {
		return rule != intRule && rule != intOrStringRule
	})
	s.Properties, s.AdditionalProperties = nil, nil
	if s.Items != nil {
		s.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &props{XPreserveUnknownFields: new(true)}}
	}
	return s
}

// sampleSet is a list of values to validate against one schema.
type sampleSet struct {
	where  string
	schema props
	values []json.RawMessage
}

// accepted asks a real API server which values of each set are valid. One kind has a list for each set, so one request
// validates many values.
func accepted(ctx context.Context, g Gomega, server *apiserver.Server, trials []sampleSet) [][]json.RawMessage {
	lists := map[string]props{}
	for i := range trials {
		lists[fmt.Sprint("list", i)] = props{Type: "array", MaxItems: new(int64(2 * mutations)), Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &trials[i].schema}}
	}
	_, err := envtest.InstallCRDs(server.Config, envtest.CRDInstallOptions{MaxTime: installTimeout, CRDs: []*apiextensionsv1.CustomResourceDefinition{{
		ObjectMeta: metav1.ObjectMeta{Name: "trials.example.com"},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "example.com", Scope: apiextensionsv1.ClusterScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: "trials", Kind: "Trial"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &props{Type: "object", Properties: lists}},
			}},
		},
	}}})
	g.Expect(err).NotTo(HaveOccurred())
	api, err := client.New(server.Config, client.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	valid := make([][]json.RawMessage, len(trials))
	for i, trial := range trials {
		// The server skips CEL while there are errors of other kinds, so it is asked until it accepts all that is left.
		for valid[i] = trial.values; len(valid[i]) > 0; {
			left := notRejected(ctx, g, api, fmt.Sprint("list", i), valid[i])
			if len(left) == len(valid[i]) {
				break
			}
			valid[i] = left
		}
	}
	return valid
}

// notRejected returns the values that the server does not reject in one request.
func notRejected(ctx context.Context, g Gomega, api client.Client, list string, values []json.RawMessage) (left []json.RawMessage) {
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Trial", list: values}}
	obj.SetName("trial")
	err := api.Create(ctx, obj, client.DryRunAll, client.FieldValidation("Ignore"))
	if err == nil {
		return values
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	g.Expect(ok && apierrors.IsInvalid(err)).To(BeTrue(), "%v", err)
	refused := sets.New(regexp.MustCompile(list+`\[[0-9]+\]`).FindAllString(fmt.Sprint(status.Status().Details.Causes), -1)...)
	for n, value := range values {
		if !refused.Has(fmt.Sprintf("%s[%d]", list, n)) {
			left = append(left, value)
		}
	}
	return left
}

// future has the types that tighten knows and that a CRD may come to use.
type future struct {
	Time     metav1.Time        `json:"time"`
	Duration metav1.Duration    `json:"duration"`
	Quantity resource.Quantity  `json:"quantity"`
	Port     intstr.IntOrString `json:"port"`
	Bytes    []byte             `json:"bytes"`
}

func futureSchema(g Gomega) props {
	intOrString := props{XIntOrString: true, AnyOf: []props{{Type: "integer"}, {Type: "string"}}}
	s := props{Type: "object", Properties: map[string]props{
		"time": {Type: "string", Format: "date-time"}, "duration": {Type: "string"}, "quantity": intOrString, "port": intOrString,
		"bytes": {Type: "string", Format: "byte"},
	}}
	g.Expect(tighten(&s, reflect.TypeFor[future]())).To(Succeed())
	return s
}

func TestEveryFieldAcceptsOnlyWhatDecodes(t *testing.T) {
	g, dir := NewWithT(t), filepath.Join(apiserver.RepoRoot(), "config/crd/bases")
	server, err := apiserver.StartWith(apiserver.Options{CRDDirs: []string{dir}})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(server.Stop()).To(Succeed()) }()

	roots := map[reflect.Type]props{reflect.TypeFor[future](): futureSchema(g)}
	paths, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	g.Expect(paths, err).NotTo(BeEmpty())
	for _, path := range paths {
		crd, err := readCRD(path)
		g.Expect(err).NotTo(HaveOccurred())
		for _, version := range crd.Spec.Versions {
			kind, err := goType(crd, version.Name)
			g.Expect(err).NotTo(HaveOccurred())
			roots[kind] = *version.Schema.OpenAPIV3Schema
		}
	}

	// Many fields have the same demands, and fail on the same samples.
	values, distinct := samples(g), map[string]sampleSet{}
	for kind, root := range roots {
		for _, p := range positions(position{schema: root})[1:] {
			found := sampleSet{where: kind.Name() + " " + p.before, schema: standalone(p.schema), values: p.undecodable(kind, values)}
			key, err := json.Marshal([]any{found.schema, found.values})
			g.Expect(err).NotTo(HaveOccurred())
			distinct[string(key)] = found
		}
	}
	bad := slices.Collect(maps.Values(distinct))
	var good []sampleSet
	for field, list := range map[string]string{
		"time": `["2027-01-02T06:00:00Z","2028-02-29T23:59:59.123456789-07:30"]`, "duration": `["72h0m0s","259200s","1.5h","0"]`,
		"quantity": `["1.5Gi","100m","12e6",".5","9223372036854775807",5000000000]`, "port": `["http",8080]`, "bytes": `["aGk="]`,
	} {
		wanted := sampleSet{where: field, schema: futureSchema(g).Properties[field]}
		g.Expect(json.Unmarshal([]byte(list), &wanted.values)).To(Succeed())
		good = append(good, wanted)
	}

	valid := accepted(t.Context(), g, server, slices.Concat(bad, good))
	for i, trial := range bad {
		if len(valid[i]) > 0 {
			t.Errorf("%s accepts what does not decode: %s", trial.where, valid[i])
		}
	}
	for i, trial := range good {
		g.Expect(valid[len(bad)+i]).To(HaveLen(len(trial.values)), trial.where)
	}
}

func TestTightenRefusesTypesThatItCannotBound(t *testing.T) {
	for _, kind := range []reflect.Type{reflect.TypeFor[uint32](), reflect.TypeFor[int16](), reflect.TypeFor[metav1.MicroTime]()} {
		NewWithT(t).Expect(tighten(&props{Format: "int32"}, kind)).To(MatchError(ContainSubstring("hack/crdschema")), kind.String())
	}
}
