package facade

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

// upstreamTimeout includes the wait for a link.
const upstreamTimeout = 30 * time.Second

func (f *Facade) routeUpstream() {
	pod := f.pods.path(inNamespace) + "/{name}"
	f.handle("GET "+pod, f.forPod(link.PodPath))
	f.handle("DELETE "+pod, f.forPod(link.PodPath))
	f.handle("PATCH "+pod+"/status", f.forPod(link.StatusPath))
	f.handle("POST "+f.accounts.path(inNamespace)+"/{name}/token", f.token)
	f.routeEvents()
}

func (f *Facade) forPod(path string) handler {
	return func(w http.ResponseWriter, r *http.Request) (err error) {
		if requestKey(r) != keyOf(f.pod.Load()) {
			return f.deny(w, r)
		}
		var patch []byte
		if r.Method == http.MethodPatch {
			if patch, err = readBody(r); err != nil {
				return err
			}
		}
		return f.forward(w, r, path, patch, f.pods.kind)
	}
}

func (f *Facade) token(w http.ResponseWriter, r *http.Request) error {
	if pod := f.pod.Load(); requestKey(r) != (types.NamespacedName{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}) {
		return f.deny(w, r)
	}
	kind := authenticationv1.SchemeGroupVersion.WithKind("TokenRequest")
	request, err := readObject(r, kind)
	if err != nil {
		return err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return f.forward(w, r, link.TokenPath, body, kind)
}

func (f *Facade) forward(w http.ResponseWriter, r *http.Request, path string, body []byte, kind schema.GroupVersionKind) error {
	answer, err := f.call(r.Context(), r.Method, path, body)
	if err != nil {
		return err
	}
	// The node may leave out the kind.
	o, err := decode(answer, kind)
	if err == nil {
		reply(w, http.StatusOK, o)
	}
	return err
}

// call sends a request to the cell node. Its error is the cell node's own Status, or else a 503, which the kubelet
// retries.
func (f *Facade) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, link.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", runtime.ContentTypeJSON)
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", string(types.StrategicMergePatchType))
	}
	response, err := f.upstream.Do(request)
	if err != nil {
		return nil, apierrors.NewServiceUnavailable(err.Error())
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, apierrors.NewServiceUnavailable(err.Error())
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return answer, nil
	}
	refusal := &apierrors.StatusError{}
	if json.Unmarshal(answer, &refusal.ErrStatus) != nil || int(refusal.ErrStatus.Code) != response.StatusCode {
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("the node answered %s: %.200s", response.Status, answer))
	}
	return nil, refusal
}
