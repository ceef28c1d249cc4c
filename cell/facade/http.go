package facade

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// maxBody is the API server's limit.
const maxBody = 3 << 20

// scheme has the kinds that the kubelet and kube-proxy write.
var scheme = runtime.NewScheme()

var decoder = serializer.NewCodecFactory(scheme).UniversalDeserializer()

func init() {
	kinds := runtime.NewSchemeBuilder(
		corev1.AddToScheme, authenticationv1.AddToScheme, coordinationv1.AddToScheme, eventsv1.AddToScheme, storagev1.AddToScheme)
	utilruntime.Must(kinds.AddToScheme(scheme))
}

// handler returns an error only before it has written anything.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		status := statusOf(err)
		reply(w, int(status.Code), status)
	}
}

func statusOf(err error) *metav1.Status {
	known, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		known = apierrors.NewInternalError(err)
	}
	status := known.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return &status
}

// reply writes JSON, which a client that prefers protobuf also accepts.
func reply(w http.ResponseWriter, code int, body runtime.Object) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBody))
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return body, nil
}

func readObject(r *http.Request, kind schema.GroupVersionKind) (object, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	return decode(body, kind)
}

// decode reads JSON or protobuf.
func decode(body []byte, kind schema.GroupVersionKind) (object, error) {
	decoded, found, err := decoder.Decode(body, &kind, nil)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if *found != kind {
		return nil, apierrors.NewBadRequest("the body is no " + kind.Kind)
	}
	decoded.GetObjectKind().SetGroupVersionKind(kind)
	return decoded.(object), nil
}
