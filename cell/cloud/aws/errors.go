package aws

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

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/go-logr/logr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
)

// Error codes, by what they mean for a cell.
var (
	rejectedCodes = []string{
		"AuthFailure", "ExpiredToken", "ExpiredTokenException", "IncompleteSignature", "InvalidClientTokenId",
		"InvalidSignatureException", "RequestExpired", "SignatureDoesNotMatch", "UnrecognizedClientException",
	}
	deniedCodes   = []string{"UnauthorizedOperation", "AccessDenied", "AccessDeniedException"}
	capacityCodes = []string{
		"InsufficientInstanceCapacity", "InsufficientCapacity", "InsufficientHostCapacity", "InsufficientVolumeCapacity",
		"InsufficientFreeAddressesInSubnet", "UnfulfillableCapacity", "Unsupported", "InstanceLimitExceeded",
		"VcpuLimitExceeded", "MaxSpotInstanceCountExceeded", "SpotMaxPriceTooLow",
	}
)

func code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// rejected reports whether AWS does not know the caller.
func rejected(err error) bool { return slices.Contains(rejectedCodes, code(err)) }

// denied reports whether the caller lacks a permission.
func denied(err error) bool { return slices.Contains(deniedCodes, code(err)) }

func throttled(err error) bool {
	_, ok := retry.DefaultThrottleErrorCodes[code(err)]
	return ok
}

// clientFault reports whether AWS answered that the request was wrong.
func clientFault(err error) bool {
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	return ok && response.HTTPStatusCode() >= http.StatusBadRequest && response.HTTPStatusCode() < http.StatusInternalServerError &&
		// A proxy that gives up on a call may answer as well, with no code.
		code(err) != "" && code(err) != "UnknownError"
}

// unsent reports whether a request was never sent.
func unsent(err error) bool {
	_, anonymous := errors.AsType[*noCredentials](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	op, ok := errors.AsType[*net.OpError](err)
	return anonymous || untrusted || ok && (op.Op == "dial" || op.Op == "proxyconnect")
}

// publicError is an SDK error with a message that a tenant may read, and that is the same each time it happens.
type publicError struct {
	text  string
	cause error
}

func (e *publicError) Error() string { return e.text }

func (e *publicError) Unwrap() error { return e.cause }

// explain must wrap every error that the SDK returns. It logs the details that the operator needs and a tenant may not
// see.
func (p *provider) explain(ctx context.Context, err error) error {
	op, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return err
	}
	_, anonymous := errors.AsType[*noCredentials](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	api, answered := errors.AsType[smithy.APIError](err)
	action, log := op.Operation(), logr.FromContextOrDiscard(ctx)
	var text string
	switch {
	case anonymous:
		log.Error(err, "Found no AWS credentials")
		text = "no AWS credentials from " + p.source
	case rejected(err):
		// The message is dropped, because it may quote the signed request.
		text = fmt.Sprintf("AWS rejects the credentials from %s (%s)", p.source, code(err))
	case denied(err):
		log.Error(err, "AWS denied a call")
		text = fmt.Sprintf("AWS denies %s to the credentials from %s", action, p.source)
	case throttled(err):
		text = "AWS is throttling " + action
	case slices.Contains(capacityCodes, code(err)):
		// The message suggests other zones, which change.
		text = action + ": " + code(err)
	case answered:
		text = fmt.Sprintf("%s: %s: %s", action, scrub(code(err)), scrub(api.ErrorMessage()))
	case untrusted:
		text = "the certificate of the AWS endpoint is not trusted"
	default:
		log.Error(err, "AWS did not answer")
		text = "no answer from AWS to " + action
	}
	return &publicError{text, err}
}

// private matches ARNs, request ids, opaque tokens and account ids.
var private = regexp.MustCompile(`arn:[^\s'")\]]+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[\w+/=-]{48,}|\b\d{12}\b`)

func scrub(message string) string {
	const limit = 200
	message = private.ReplaceAllString(strings.Join(strings.Fields(message), " "), "...")
	if len(message) > limit {
		return text.Clip(message, limit) + "..."
	}
	return message
}
