package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
)

var denied = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
	Name: "nested_cell_requests_denied_total", Help: "Requests from cells that were answered with 403.",
})

type endpoint func(ctx context.Context, body []byte) (runtime.Object, error)

func (s *Session) handler() http.Handler {
	outlet := s.outlet()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.tunnelled && r.URL.Path == link.TunnelPath {
			outlet.ServeHTTP(w, r)
			return
		}
		reply, err := s.answer(w, r)
		code := http.StatusOK
		if err != nil {
			status := responsewriters.ErrorToAPIStatus(asStatus(err))
			if reply, code = status, int(status.Code); code == http.StatusForbidden {
				denied.Inc()
			}
		}
		responsewriters.WriteRawJSON(code, reply, w)
	})
}

func (s *Session) answer(w http.ResponseWriter, r *http.Request) (runtime.Object, error) {
	serve, known := map[string]endpoint{
		"GET " + link.PodPath:      s.getPod,
		"DELETE " + link.PodPath:   s.deletePod,
		"PATCH " + link.StatusPath: s.patchStatus,
		"POST " + link.TokenPath:   s.token,
		"POST " + link.EventPath:   s.event,
		"POST " + link.ReportPath:  s.report,
	}[r.Method+" "+r.URL.Path]
	if !known || s.warm() && r.URL.Path != link.ReportPath {
		return nil, forbidden("a cell may not ask for this")
	}
	if err := s.calls.Wait(r.Context()); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return serve(r.Context(), body)
}

// asStatus makes anything that the node is unsure of a 503, on which a kubelet tries again and stops nothing.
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

// token issues one that the pod's spec asks for, bound to the pod.
func (s *Session) token(ctx context.Context, body []byte) (runtime.Object, error) {
	asked, err := decode[authenticationv1.TokenRequest](body)
	if err != nil {
		return nil, err
	}
	pod, err := s.livePod(ctx)
	if err != nil {
		return nil, err
	}
	for source := range podspec.Projections(&pod.Spec) {
		if source.ServiceAccountToken == nil {
			continue
		}
		spec := podspec.TokenRequest(pod, source.ServiceAccountToken)
		if slices.Equal(spec.Audiences, asked.Spec.Audiences) && ptr.Equal(spec.ExpirationSeconds, asked.Spec.ExpirationSeconds) {
			issued := &authenticationv1.TokenRequest{Spec: spec}
			account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}}
			err := s.gateway.Client.SubResource("token").Create(ctx, account, issued)
			issued.SetGroupVersionKind(authenticationv1.SchemeGroupVersion.WithKind("TokenRequest"))
			return issued, err
		}
	}
	return nil, forbidden("the pod's spec asks for no such token")
}

func (s *Session) report(ctx context.Context, body []byte) (runtime.Object, error) {
	report, err := decode[link.Report](body)
	if err != nil {
		return nil, err
	}
	if !report.ReclaimTime.IsZero() || s.warm() {
		err = retry.RetryOnConflict(retry.DefaultRetry, func() error { return s.store(ctx, report) })
	}
	if err == nil && report.Denied > 0 {
		denied.Add(float64(min(report.Denied, 1000)))
	}
	return &metav1.Status{Status: metav1.StatusSuccess}, err
}

// store puts a report on the Cell.
func (s *Session) store(ctx context.Context, report link.Report) error {
	var cell infrav1.Cell
	if err := s.gateway.Live.Get(ctx, client.ObjectKey{Name: s.cell}, &cell); err != nil {
		return err
	}
	if cell.Status.ClaimedBy != "" {
		// The agent sends it again, to the pod's Cell.
		return apierrors.NewServiceUnavailable("the cell is being given a pod")
	}
	before, status := cell.Status, &cell.Status
	if status.ReclaimTime == nil && !report.ReclaimTime.IsZero() {
		status.ReclaimTime = &metav1.Time{Time: report.ReclaimTime}
	}
	if warming := s.warm() && status.State == infrav1.CellBooting; warming && report.Warm {
		status.State, status.Message = infrav1.CellWarm, ""
	} else if warming && report.Problem != "" {
		status.Message = text.Clip(report.Problem, 1000)
	}
	if equality.Semantic.DeepEqual(before, cell.Status) {
		return nil
	}
	return s.gateway.Client.Status().Update(ctx, &cell)
}
