package gce_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
)

// description is one of Google's discovery documents, which ship with its client.
type description struct {
	ServicePath string
	Parameters  map[string]schema
	Schemas     map[string]schema
	resource
}

type resource struct {
	Resources map[string]resource
	Methods   map[string]method
}

type method struct {
	ID, HTTPMethod, Path, FlatPath string
	Parameters                     map[string]schema
	Request, Response              schema
	api                            *description
	path                           *regexp.Regexp
}

type schema struct {
	Ref                         string `json:"$ref"`
	Type, Format, Pattern       string
	Enum                        []string
	Properties                  map[string]schema
	Items, AdditionalProperties *schema
}

var methods = sync.OnceValues(func() (all []method, _ error) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "google.golang.org/api").Output()
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"compute", "cloudbilling"} {
		api := &description{}
		content, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), name, "v1", name+"-api.json"))
		if err = errors.Join(err, json.Unmarshal(content, api)); err != nil {
			return nil, err
		}
		all = append(all, api.methods(api.resource)...)
	}
	return all, nil
})

var placeholder = regexp.MustCompile(`\{\w+\}`)

func (d *description) methods(r resource) (all []method) {
	for _, m := range r.Methods {
		m.api, m.path = d, regexp.MustCompile("^/"+d.ServicePath+placeholder.ReplaceAllString(m.FlatPath, "[^/]+")+"$")
		all = append(all, m)
	}
	for _, inner := range r.Resources {
		all = append(all, d.methods(inner)...)
	}
	return all
}

// check returns the first way in which the JSON departs from the schema.
func (d *description) check(s schema, at string, value json.RawMessage) error {
	if s.Ref != "" {
		s = d.Schemas[s.Ref]
	}
	var text string
	var items []json.RawMessage
	var fields map[string]json.RawMessage
	into, known := map[string]any{"string": &text, "array": &items, "object": &fields, "boolean": new(bool), "integer": new(int32), "number": new(float64)}[s.Type]
	switch {
	case !known:
		return fmt.Errorf("%s is not described", at)
	case json.Unmarshal(value, into) != nil:
		return fmt.Errorf("%s is no %s: %s", at, s.Type, value)
	case s.Enum != nil && !slices.Contains(s.Enum, text), s.Pattern != "" && s.Type == "string" && !regexp.MustCompile("^(?:"+s.Pattern+")$").MatchString(text):
		return fmt.Errorf("%s may not be %s", at, value)
	}
	var failures []error
	for _, item := range items {
		failures = append(failures, d.check(*s.Items, at+"[]", item))
	}
	for name, field := range fields {
		inner := s.Properties[name]
		if s.AdditionalProperties != nil {
			inner = *s.AdditionalProperties
		}
		failures = append(failures, d.check(inner, at+"."+name, field))
	}
	return errors.Join(failures...)
}

// described fails the test for each call and each answer that Google's description does not allow.
func described(t *testing.T, next http.Handler) http.Handler {
	all, err := methods()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" || r.URL.Path == "/oauth2/v3/certs" {
			next.ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		if err := checkCall(all, r, body, reply); err != nil {
			t.Errorf("%s %s: %v", r.Method, r.URL.Path, err)
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	})
}

func checkCall(all []method, r *http.Request, body []byte, reply *httptest.ResponseRecorder) error {
	n := slices.IndexFunc(all, func(m method) bool { return m.HTTPMethod == r.Method && m.path.MatchString(r.URL.Path) })
	if n < 0 {
		return errors.New("no such method is described")
	}
	m := all[n]
	var failures []error
	for name := range r.URL.Query() {
		if m.Parameters[name].Type == "" && m.api.Parameters[name].Type == "" {
			failures = append(failures, fmt.Errorf("the parameter %s is not described", name))
		}
	}
	if len(body) > 0 {
		failures = append(failures, m.api.check(m.Request, "request", body))
	}
	if reply.Code == http.StatusOK {
		failures = append(failures, m.api.check(m.Response, "response", reply.Body.Bytes()))
	}
	return errors.Join(failures...)
}

func TestTheDescriptionCatchesWhatDepartsFromIt(t *testing.T) {
	g := NewWithT(t)
	all, err := methods()
	g.Expect(err).NotTo(HaveOccurred())
	const instances = "/compute/v1/projects/p/zones/z/instances"
	for want, c := range map[string]struct{ path, request, response string }{
		"no such method":                       {instances + "/vm/explode", "", "{}"},
		"the parameter requestID":              {instances + "?requestID=1", "", "{}"},
		"request.disks[].size is not describe": {instances, `{"disks": [{"size": 1}]}`, "{}"},
		"request.name may not be":              {instances, `{"name": "Upper"}`, "{}"},
		"response.status may not be":           {instances, "", `{"status": "OVER"}`},
		"response.id is no string":             {instances, "", `{"id": 1}`},
	} {
		reply := &httptest.ResponseRecorder{Code: http.StatusOK, Body: bytes.NewBufferString(c.response)}
		g.Expect(checkCall(all, httptest.NewRequest(http.MethodPost, c.path, nil), []byte(c.request), reply)).To(MatchError(ContainSubstring(want)))
	}
}
