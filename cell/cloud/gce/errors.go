package gce

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
)

// A reply gives a reason, and an operation a code.
var (
	throttledReasons = []string{"rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED", "RESOURCE_OPERATION_RATE_EXCEEDED"}
	capacityReasons  = []string{
		"quotaExceeded", "QUOTA_EXCEEDED", "ZONE_RESOURCE_POOL_EXHAUSTED", "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS",
		"RESOURCE_POOL_EXHAUSTED", "IP_SPACE_EXHAUSTED", "IP_SPACE_EXHAUSTED_WITH_DETAILS",
	}
)

// statusOf returns the status and reason of Google's error. A proxy's error has no reason, and so gives no status here.
func statusOf(err error) (status int, reason string) {
	if api, ok := errors.AsType[*googleapi.Error](err); ok && len(api.Errors) > 0 {
		return api.Code, api.Errors[0].Reason
	}
	return 0, ""
}

func hasStatus(err error, want int) bool {
	status, _ := statusOf(err)
	return status == want
}

func notFound(err error) bool { return hasStatus(err, http.StatusNotFound) }

func exists(err error) bool { return hasStatus(err, http.StatusConflict) }

func noCapacity(err error) bool {
	_, reason := statusOf(err)
	return slices.Contains(capacityReasons, reason)
}

// rejected reports whether a request was never sent, or Google answered that it was wrong.
func rejected(err error) bool {
	status, _ := statusOf(err)
	_, anonymous := errors.AsType[noToken](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	op, ok := errors.AsType[*net.OpError](err)
	return status/100 == 4 || anonymous || untrusted || ok && (op.Op == "dial" || op.Op == "proxyconnect")
}

func refused(err error) error { return fmt.Errorf("%w: %w", cloud.ErrRefused, err) }

// publicError has a message that a tenant may read, and that is the same each time it happens.
type publicError struct {
	text string
	error
}

func (e publicError) Error() string { return e.text }

func (e publicError) Unwrap() error { return e.error }

// explain must wrap every error that the client returns. It logs the details that the operator needs and a tenant may
// not see.
func (p *provider) explain(ctx context.Context, method string, err error) error {
	if err == nil {
		return nil
	}
	status, reason := statusOf(err)
	api, _ := errors.AsType[*googleapi.Error](err)
	grant, ungranted := errors.AsType[*oauth2.RetrieveError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	var text string
	switch {
	case status == http.StatusUnauthorized, ungranted && grant.Response.StatusCode/100 == 4:
		text = "Google rejects the credentials from " + p.source()
	case slices.Contains(throttledReasons, reason):
		text = "Google is throttling " + method
	case noCapacity(err):
		text = method + ": " + reason
	case status == http.StatusForbidden:
		logr.FromContextOrDiscard(ctx).Error(err, "Google denied a call", "method", method)
		text = fmt.Sprintf("Google denies %s to the credentials from %s", method, p.source())
	case status != 0:
		text = fmt.Sprintf("%s: %s: %s", method, p.scrub(reason), p.scrub(api.Message))
	case untrusted:
		text = "the certificate of the Google endpoint is not trusted"
	default:
		logr.FromContextOrDiscard(ctx).Error(err, "Google did not answer", "method", method)
		text = "no answer from Google to " + method
	}
	return publicError{text, err}
}

// private matches email addresses, and long numbers such as a project's.
var private = regexp.MustCompile(`[\w.+-]+@[\w.-]+|-?\b\d{10,}\b`)

func (p *provider) scrub(message string) string {
	message = strings.ReplaceAll(strings.Join(strings.Fields(message), " "), "projects/"+p.spec.Project+"/", "")
	return text.Clip(private.ReplaceAllString(message, "..."), 300)
}
