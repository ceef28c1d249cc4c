package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

const reconcileTimeout = 30 * time.Second

// Sync reconciles a key now, for a reconcile that needs it to be up to date. Controllers must not Sync each other in a circle.
func (s *Session) Sync(ctx context.Context, key Key) error {
	c := s.Controllers.get(key.Controller)
	if c == nil {
		return policy.Refuse("%s objects are not synced for this tenant", key.Controller)
	}
	defer s.locks.lock(key)()
	return c.Reconcile(ctx, s, key)
}

// process reconciles a key from the queue, records the result, and has the key retried after an error.
func (s *Session) process(key Key) {
	if s.ctx.Err() != nil {
		return
	}
	err := s.syncSafely(key)
	failingFor, quotaChanged := s.failures.record(key, err)
	// A lost race says nothing of the tenant's health.
	resultChanged := !lostRace(err) && (s.required.update(key, err) || s.reported.update(key, err))
	if quotaChanged || resultChanged {
		s.tenant.changed()
	}
	if err == nil || s.ctx.Err() != nil {
		return
	}
	log := klog.FromContext(s.ctx).WithValues("kind", key.Controller, "object", klog.KRef(key.Namespace, key.Name))
	if lostRace(err) || errors.Is(err, ErrWait) || Refused(err) {
		// The next try settles it, or it is for the tenant to act on and not for the admin.
		log.V(2).Info("Will try again", "reason", err.Error())
	} else {
		log.Error(err, "Sync failed")
		s.tenant.metrics.countError()
	}
	// The errors of these keys in the home cluster are shown on the NestedCluster.
	inConditions := !s.InTarget() && (s.required.has(key) || s.reported.has(key))
	if failingFor >= eventDelay(err) && !inConditions {
		warnOfFailure(s, key, err)
	}
	s.EnqueueAfter(key, s.failures.backoff.When(key))
}

// syncSafely recovers from a panic, so that one tenant's odd object cannot end the process that serves all tenants.
func (s *Session) syncSafely(key Key) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	ctx, cancel := context.WithTimeout(s.ctx, reconcileTimeout)
	defer cancel()
	return s.Sync(ctx, key)
}

// Refused reports whether an error is a refusal by the profile or by a server, of which the tenant should be told.
func Refused(err error) bool {
	var refusal policy.Refusal
	return errors.As(err, &refusal) || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) ||
		apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// lostRace reports whether an error says only that the cache was behind the server.
func lostRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}
