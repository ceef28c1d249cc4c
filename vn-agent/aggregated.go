package vnagent

import (
	"encoding/json"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

var metricsPath = "/apis/" + metricsv1.SchemeGroupVersion.String()

// The fields that a request can select by.
const (
	nameField      = "metadata.name"
	namespaceField = "metadata.namespace"
)

// query is a request to the metrics API, which the tenant's API server has authorised.
type query struct {
	caller *v1alpha1.NestedCluster
	// namespace is empty for all namespaces, and name is empty for a list.
	namespace, name string
	labels          labels.Selector
	fields          fields.Selector
	table           bool
}

// aggregatedRoutes returns the metrics API, as a tenant's API server aggregates it.
func (a *agent) aggregatedRoutes() http.Handler {
	mux := http.NewServeMux()
	// On a 404 an aggregator does without OpenAPI and the aggregated form of discovery.
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeStatus(w, r, refuse(http.StatusNotFound, "the server could not find the requested resource"))
	})
	// Discovery depends on neither the caller nor the super cluster. While it fails, a tenant can delete no namespace.
	mux.HandleFunc("GET "+metricsPath, discovery)
	for _, path := range []string{"/pods", "/namespaces/{namespace}/pods", "/namespaces/{namespace}/pods/{name}"} {
		mux.Handle(metricsPath+path, a.answer(a.podUsage))
	}
	for _, path := range []string{"/nodes", "/nodes/{name}"} {
		mux.Handle(metricsPath+path, a.answer(a.nodeUsage))
	}
	return mux
}

func discovery(w http.ResponseWriter, r *http.Request) {
	verbs := metav1.Verbs{"get", "list"}
	sendObject(w, r, &metav1.APIResourceList{
		TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
		GroupVersion: metricsv1.SchemeGroupVersion.String(),
		APIResources: []metav1.APIResource{
			{Name: "nodes", Kind: "NodeMetrics", Verbs: verbs},
			{Name: "pods", Kind: "PodMetrics", Namespaced: true, Verbs: verbs},
		},
	})
}

func (a *agent) answer(read func(*http.Request, query) (runtime.Object, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		q, err := a.parseQuery(r)
		if err != nil {
			writeStatus(w, r, err)
			return
		}
		release, err := a.admit(r, q.caller)
		if err != nil {
			writeStatus(w, r, err)
			return
		}
		defer release()
		obj, err := read(r, q)
		if err != nil {
			writeStatus(w, r, err)
			return
		}
		sendObject(w, r, obj)
	}
}

func (a *agent) parseQuery(r *http.Request) (query, error) {
	caller, err := a.callers.identify(r)
	if err != nil {
		return query{}, err
	}
	q := query{
		caller: caller, namespace: r.PathValue("namespace"), name: r.PathValue("name"),
		table: strings.Contains(r.Header.Get("Accept"), "as=Table"),
	}
	var options metav1.ListOptions
	if err := metav1.Convert_url_Values_To_v1_ListOptions(new(r.URL.Query()), &options, nil); err != nil {
		return q, refuse(http.StatusBadRequest, "%v", err)
	}
	if r.Method != http.MethodGet || options.Watch {
		return q, refuse(http.StatusMethodNotAllowed, "metrics can only be read with get and list")
	}
	if q.namespace != "" && len(validation.IsDNS1123Label(q.namespace)) > 0 {
		return q, refuse(http.StatusBadRequest, "%q is not the name of a namespace", q.namespace)
	}
	if q.labels, err = labels.Parse(options.LabelSelector); err != nil {
		return q, refuse(http.StatusBadRequest, "labelSelector: %v", err)
	}
	if q.fields, err = fields.ParseSelector(options.FieldSelector); err != nil {
		return q, refuse(http.StatusBadRequest, "fieldSelector: %v", err)
	}
	for _, term := range q.fields.Requirements() {
		if term.Field != nameField && term.Field != namespaceField {
			return q, refuse(http.StatusBadRequest, "fieldSelector: %q is not a known field: only %s and %s are", term.Field, nameField, namespaceField)
		}
	}
	return q, nil
}

// matches reports whether the query selects an object, given in the tenant's names. The tenant's selectors are never
// sent to the super cluster, where they could probe the provider's labels.
func (q query) matches(meta metav1.ObjectMeta) bool {
	return (q.name == "" || q.name == meta.Name) && q.labels.Matches(labels.Set(meta.Labels)) &&
		q.fields.Matches(fields.Set{nameField: meta.Name, namespaceField: meta.Namespace})
}

func sendObject(w http.ResponseWriter, r *http.Request, obj runtime.Object) {
	body, err := json.Marshal(obj)
	if err != nil {
		writeStatus(w, r, err)
		return
	}
	send(w, "application/json", body)
}
