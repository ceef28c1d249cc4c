package facade

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	optionscheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// query is what a list or a watch asks for.
type query struct {
	internalversion.ListOptions
	namespace string
}

func (q query) matches(o object) bool {
	return o != nil && (q.namespace == "" || q.namespace == o.GetNamespace()) &&
		(q.LabelSelector == nil || q.LabelSelector.Matches(labels.Set(o.GetLabels()))) &&
		(q.FieldSelector == nil || q.FieldSelector.Matches(fieldsOf(o)))
}

// fieldsOf has the fields that the kubelet and kube-proxy select by.
func fieldsOf(o object) fields.Set {
	set := fields.Set{"metadata.name": o.GetName(), "metadata.namespace": o.GetNamespace()}
	switch o := o.(type) {
	case *corev1.Pod:
		set["spec.nodeName"] = o.Spec.NodeName
	case *corev1.Service:
		set["spec.clusterIP"] = o.Spec.ClusterIP
	}
	return set
}

func requestKey(r *http.Request) types.NamespacedName {
	return types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
}

func (t *table) serveOne(w http.ResponseWriter, r *http.Request) error {
	o, err := t.get(requestKey(r))
	if err == nil {
		reply(w, http.StatusOK, o)
	}
	return err
}

func (t *table) serveCollection(w http.ResponseWriter, r *http.Request) error {
	q := query{namespace: r.PathValue("namespace")}
	if err := optionscheme.ParameterCodec.DecodeParameters(r.URL.Query(), metav1.SchemeGroupVersion, &q.ListOptions); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	if q.Watch {
		return t.serveWatch(w, r, q)
	}
	objects, version := t.matching(q)
	list := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(version)}}
	list.SetGroupVersionKind(t.kind.GroupVersion().WithKind(t.kind.Kind + "List"))
	for _, o := range objects {
		raw, err := json.Marshal(o)
		if err != nil {
			return err
		}
		list.Items = append(list.Items, runtime.RawExtension{Raw: raw})
	}
	reply(w, http.StatusOK, list)
	return nil
}

func (t *table) matching(q query) (objects []object, version int) {
	objects, version = t.list()
	objects = slices.DeleteFunc(objects, func(o object) bool { return !q.matches(o) })
	slices.SortFunc(objects, func(a, b object) int { return cmp.Compare(keyOf(a).String(), keyOf(b).String()) })
	return objects, version
}
