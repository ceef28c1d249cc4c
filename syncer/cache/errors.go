package cache

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// ErrWait is wrapped by the error of a write that cannot be made until something else has happened.
var ErrWait = errors.New("waiting")

// TenantError is an error with which a tenant's own API server has answered. Unlike an error of the super cluster or of
// the network, it may be shown to that tenant.
type TenantError struct{ Err error }

func (e TenantError) Error() string { return e.Err.Error() }

func (e TenantError) Unwrap() error { return e.Err }

// markTenantError wraps err in a TenantError if it is an answer of a tenant's API server.
func (c *Client) markTenantError(err error) error {
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered && !c.super {
		return TenantError{err}
	}
	return err
}
