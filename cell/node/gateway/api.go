package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

var deniedRequests = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
	Name: "nested_cell_requests_denied_total", Help: "Requests from cells that were answered with 403.",
})

type endpoint func(ctx context.Context, body []byte) (runtime.Object, error)

func (c *Connection) handler() http.Handler {
	tunnel := c.tunnelHandler()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.tunnelled && r.URL.Path == link.TunnelPath {
			tunnel.ServeHTTP(w, r)
			return
		}
		reply, err := c.answer(w, r)
		code := http.StatusOK
		if err != nil {
			status := responsewriters.ErrorToAPIStatus(asStatus(err))
			reply, code = status, int(status.Code)
			if code == http.StatusForbidden {
				deniedRequests.Inc()
			}
		}
		responsewriters.WriteRawJSON(code, reply, w)
	})
}

func (c *Connection) answer(w http.ResponseWriter, r *http.Request) (runtime.Object, error) {
	serve, known := map[string]endpoint{
		"GET " + link.PodPath:      c.getPod,
		"DELETE " + link.PodPath:   c.deletePod,
		"PATCH " + link.StatusPath: c.patchStatus,
		"POST " + link.TokenPath:   c.token,
		"POST " + link.EventPath:   c.event,
		"POST " + link.ReportPath:  c.report,
	}[r.Method+" "+r.URL.Path]
	if !known || c.warm() && r.URL.Path != link.ReportPath {
		return nil, forbidden("a cell may not ask for this")
	}
	if err := c.calls.Wait(r.Context()); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return serve(r.Context(), body)
}

// asStatus turns an error that is not an API status into a 503. A kubelet retries on that, and stops no container.
func asStatus(err error) error {
	if status := new(apierrors.StatusError); errors.As(err, &status) {
		return status
	}
	return apierrors.NewServiceUnavailable("the cell node cannot reach the API server")
}

func forbidden(format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: fmt.Sprintf(format, args...),
	}}
}

func decode[T authenticationv1.TokenRequest | corev1.Event | link.Report](body []byte) (message T, err error) {
	if err := json.Unmarshal(body, &message); err != nil {
		return message, apierrors.NewBadRequest(err.Error())
	}
	return message, nil
}
