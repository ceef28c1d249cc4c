package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
)

// Reasons of the events that tell a tenant of an error that lasts, beside RefusedReason.
const (
	FailedReason  = "SyncFailed"
	WaitingReason = "SyncWaiting"
)

// How long a key fails before the tenant is told. Waits and lost races are part of the ordinary course.
const (
	failurePatience = 5 * time.Second
	waitPatience    = 20 * time.Second
)

// tenantError is an answer of the tenant's own API server, which the tenant may read.
type tenantError struct{ error }

func (e tenantError) Unwrap() error { return e.error }

// attribute marks an error as the tenant's own, if it is.
func (s *store) attribute(err error) error {
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered && !s.super {
		return tenantError{err}
	}
	return err
}

// noteFailure returns how long the key's reconciles have been failing.
func (t *Session) noteFailure(key Key, err error) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		delete(t.failing, key)
		return 0
	}
	if _, known := t.failing[key]; !known {
		t.failing[key] = time.Now()
	}
	return time.Since(t.failing[key])
}

// showFailure gives the object of a key a warning event once an error has lasted, whichever kind returned it.
func (t *Session) showFailure(key Key, err error, lasted time.Duration) {
	patience := failurePatience
	if raced(err) || errors.Is(err, ErrWait) {
		patience = waitPatience
	}
	if lasted < patience || t.inConditions(key) {
		return
	}
	reason, message := t.describe(key.Namespace, err)
	subject, ok := t.reference(t.subject(key))
	if !ok {
		// The key stands for no one object, or for one that is gone.
		message = fmt.Sprintf("%s %s: %s", key.Controller, path.Join(key.Namespace, key.Name), message)
		subject, ok = t.reference(Namespaces.Key("", key.Namespace))
	}
	if !ok {
		subject, ok = t.reference(Namespaces.Key("", metav1.NamespaceSystem))
	}
	if ok {
		ctx, cancel := context.WithTimeout(t.ctx, probeTimeout)
		defer cancel()
		t.warn(ctx, subject, reason, message)
	}
}

// inConditions reports whether the key's errors are shown on the NestedCluster.
func (t *Session) inConditions(key Key) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, required := t.required[key]
	_, reported := t.reported[key]
	return (required || reported) && t.Target == nil
}

// describe words an error for the tenant. One that the super cluster or the network gave may name addresses and webhooks
// that are not the tenant's to know, so only its class is told.
func (s Settings) describe(namespace string, err error) (reason, message string) {
	if Refused(err) {
		return RefusedReason, s.Explain(namespace, err)
	}
	if own, ok := errors.AsType[tenantError](err); ok {
		return FailedReason, text.Clip(own.Error(), maxMessage)
	}
	if errors.Is(err, ErrWait) {
		return WaitingReason, s.Explain(namespace, err)
	}
	return FailedReason, fmt.Sprintf("The sync with %s keeps failing (%s); the syncer's log says why",
		targetcluster.Placement(s.TargetName()), cmp.Or(apierrors.ReasonForError(err), "Error"))
}

func (t *Session) subject(key Key) Key {
	if kind, _ := t.kind(key.Controller); kind.Subject != nil {
		return kind.Subject(key)
	}
	return key
}

// reference returns one to the tenant's object with that key, if there is one.
func (t *Session) reference(key Key) (corev1.ObjectReference, bool) {
	s := t.Tenant.storeNamed(key.Controller)
	if s == nil {
		return corev1.ObjectReference{}, false
	}
	obj, ok := s.get(cache.NewObjectName(key.Namespace, key.Name))
	if !ok {
		return corev1.ObjectReference{}, false
	}
	return referenceTo(s.GroupVersion().WithKind(s.kind), obj), true
}
