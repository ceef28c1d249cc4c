package vnagent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"
)

// maxErrorBody bounds what is read of the super API server's refusal, in bytes.
const maxErrorBody = 64 << 10

// refusal is an error that is fit for a tenant to read.
type refusal struct {
	code    int
	message string
}

func (e *refusal) Error() string { return e.message }

func refuse(code int, format string, args ...any) error {
	return &refusal{code: code, message: fmt.Sprintf(format, args...)}
}

// explain returns the error that the caller is shown. Any error but a refusal may name the super cluster's addresses
// and accounts, so it is only logged.
func explain(r *http.Request, err error) *refusal {
	if e, ok := errors.AsType[*refusal](err); ok {
		klog.V(2).InfoS("Refused a request", "path", r.URL.Path, "from", r.RemoteAddr, "code", e.code, "reason", e.message)
		return e
	}
	if r.Context().Err() == nil {
		klog.ErrorS(err, "Could not serve a request", "path", r.URL.Path, "from", r.RemoteAddr)
	}
	return &refusal{code: http.StatusBadGateway, message: "the super cluster did not serve the request; the vn-agent's log says why"}
}

// writeError answers in plain text, as a kubelet does.
func writeError(w http.ResponseWriter, r *http.Request, err error) {
	e := explain(r, err)
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(e.code)
	_, _ = io.WriteString(w, e.message)
}

// writeStatus answers with a Status, as an API server does.
func writeStatus(w http.ResponseWriter, r *http.Request, err error) {
	e := explain(r, err)
	status := apierrors.NewGenericServerResponse(e.code, r.Method, schema.GroupResource{}, "", "", 0, false).ErrStatus
	status.APIVersion, status.Kind, status.Message = "v1", "Status", e.message
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(e.code)
	_ = json.NewEncoder(w).Encode(status)
}

// refusalFrom rewords the super API server's answer about a pod in the tenant's names.
func refusalFrom(response *http.Response, pod tenantPod) error {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	if err != nil {
		return fmt.Errorf("reading an answer with status %d: %w", response.StatusCode, err)
	}
	message := strings.TrimSpace(string(body))
	var status metav1.Status
	if json.Unmarshal(body, &status) == nil && status.Message != "" {
		message = status.Message
	}
	// A redirect, or a rejection of the agent's own credentials, is not the tenant's business.
	if response.StatusCode < http.StatusBadRequest || response.StatusCode == http.StatusUnauthorized {
		return fmt.Errorf("status %d: %s", response.StatusCode, message)
	}
	return refuse(response.StatusCode, "%s", pod.inTenantNames(message))
}
