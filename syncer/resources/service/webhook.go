package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/storage/names"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ratelimit"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// Webhook admits a tenant's Services with the addresses and node ports that the super cluster grants. It needs no
// session with the tenant, so every replica serves it.
type Webhook struct {
	Endpoint
	Super corev1client.CoreV1Interface
	Clock clock.WithDelayedExecution
	// Lookup finds a tenant that may be served now, or says why it may not.
	Lookup func(ctx context.Context, id string) (translate.Settings, *rest.Config, error)

	limiter ratelimit.Limiter
}

// A tenant's requests are served a few at a time, which bounds how far they can together overdraw its quota.
var webhookLimits = ratelimit.Limits{PerSecond: 50, Burst: 500, MaxInFlight: 4, MaxWaiting: 200}

// ServeHTTP answers an AdmissionReview sent to a tenant's URL.
func (w *Webhook) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	id, signature, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, PathPrefix), "/")
	r := reservation{super: w.Super, clock: w.Clock, service: &corev1.Service{}}
	var unserved error
	r.Settings, r.tenant, unserved = w.Lookup(request.Context(), id)
	if !w.signed(id, r.WebhookEpoch, signature) {
		http.Error(response, "unknown tenant", http.StatusForbidden)
		return
	}
	// The webhook's own answer says more than the API server's time-out would.
	ctx, cancel := context.WithTimeout(request.Context(), webhookTimeout-5*time.Second)
	defer cancel()
	release, err := w.limiter.Acquire(ctx, id, webhookLimits)
	if err != nil {
		http.Error(response, "this cluster makes Services too fast: "+err.Error(), http.StatusTooManyRequests)
		return
	}
	defer release()
	handle := func(_ context.Context, review admission.Request) admission.Response {
		if unserved != nil {
			return admission.Errored(http.StatusServiceUnavailable, fmt.Errorf("this cluster cannot allocate addresses now: %w", unserved))
		}
		return r.admit(ctx, review)
	}
	(&admission.Webhook{Handler: admission.HandlerFunc(handle)}).ServeHTTP(response, request)
}

func (r reservation) admit(ctx context.Context, review admission.Request) admission.Response {
	r.dryRun = ptr.Deref(review.DryRun, false)
	err := json.Unmarshal(review.Object.Raw, r.service)
	if err == nil && review.Operation == admissionv1.Update {
		r.old = &corev1.Service{}
		err = json.Unmarshal(review.OldObject.Raw, r.old)
	}
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	// Both sides of the patch are encoded here, so that it releases alone the fields that the syncer does not know.
	before, err := json.Marshal(r.service)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	r.service.Namespace = review.Namespace
	if r.service.Name == "" && r.service.GenerateName != "" {
		r.service.Name = names.SimpleNameGenerator.GenerateName(r.service.GenerateName)
	}
	if err := r.grant(ctx); err != nil {
		return r.denial(ctx, err)
	}
	after, err := json.Marshal(r.service)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(before, after)
}

// denial keeps the super cluster's status code and causes, as clients act on them.
func (r reservation) denial(ctx context.Context, err error) admission.Response {
	if !engine.Refused(err) {
		klog.FromContext(ctx).Error(err, "Could not reserve a Service's addresses", "tenant", r.Name)
		return admission.Errored(http.StatusServiceUnavailable, errors.New("this cluster could not allocate addresses; try again"))
	}
	response := admission.Denied(r.Explain(r.service.Namespace, err))
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		s := status.Status()
		response.Result.Code, response.Result.Reason, response.Result.Details = s.Code, s.Reason, s.Details
	}
	return response
}
