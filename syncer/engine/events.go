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
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/cache"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/limits"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// Reasons of the events that the engine writes in a tenant.
const (
	// RefusedReason says that an object is not copied to the super cluster. A pod's condition has it too.
	RefusedReason = "Refused"
	// FailedReason says that an error has lasted.
	FailedReason = "SyncFailed"
	// WaitingReason says that a wait has lasted.
	WaitingReason = "SyncWaiting"
)

const (
	// failureEventDelay is how long a key fails before the tenant is told. Waits and lost races are routine, and get
	// waitEventDelay.
	failureEventDelay = 5 * time.Second
	waitEventDelay    = 20 * time.Second
	// eventCacheTimeout is how long a warning waits for the cache of events, and failureEventTimeout bounds a whole warning.
	eventCacheTimeout   = 2 * time.Second
	failureEventTimeout = 10 * time.Second
)

// Report returns err. If that is a refusal, the tenant's object first gets a warning event, once for each message.
func (r Resource[T]) Report(ctx context.Context, s *Session, obj T, err error) error {
	if Refused(err) {
		r.Warn(ctx, s, obj, RefusedReason, s.Explain(obj.GetNamespace(), err))
	}
	return err
}

// Warn gives the tenant's object a warning event, once for each message.
func (r Resource[T]) Warn(ctx context.Context, s *Session, obj T, reason, message string) {
	s.tenant.events.warn(ctx, referenceTo(r.GroupVersion().WithKind(r.Kind), obj), reason, message)
}

// eventRecorder writes warning events in a tenant.
type eventRecorder struct {
	caches *cacheSet
	meter  *limits.Meter
	clock  clock.Clock
}

// warn writes an event, unless the subject has one with that message. A warning that is dropped here is written when its
// key is retried.
func (r eventRecorder) warn(ctx context.Context, subject corev1.ObjectReference, reason, message string) {
	c := r.caches.start(eventResource)
	if !c.HasSynced() {
		select {
		case <-c.Synced():
		case <-r.clock.After(eventCacheTimeout):
			return
		case <-ctx.Done():
			return
		}
	}
	events := cache.StoreOf[*corev1.Event](c.Cache)
	namespace, name := cmp.Or(subject.Namespace, metav1.NamespaceDefault), "nested."+mapping.Digest(string(subject.UID)+message)
	if _, exists := events.Get(namespace, name); exists || !r.meter.AllowEvent() {
		return
	}
	now := metav1.NewTime(r.clock.Now())
	_, err := events.Create(ctx, &corev1.Event{
		ObjectMeta: translate.ManagedMeta(namespace, name), InvolvedObject: subject,
		Type: corev1.EventTypeWarning, Reason: reason, Message: message,
		Source:         corev1.EventSource{Component: "nested-syncer"},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
	if client.IgnoreAlreadyExists(err) != nil {
		klog.FromContext(ctx).V(2).Info("Could not write an event", "reason", err.Error())
	}
}

// eventDelay returns how long a key must have failed before the tenant is told of this error.
func eventDelay(err error) time.Duration {
	if lostRace(err) || errors.Is(err, ErrWait) {
		return waitEventDelay
	}
	return failureEventDelay
}

// warnOfFailure puts a warning event on the object of a key, or else on its namespace, or else on kube-system.
func warnOfFailure(s *Session, key Key, err error) {
	reason, message := describe(s.Settings, key.Namespace, err)
	subjectKey := key
	if c := s.Controllers.get(key.Controller); c != nil && c.Subject != nil {
		subjectKey = c.Subject(key)
	}
	subject, ok := findSubject(s.Tenant, subjectKey)
	if !ok {
		// The key stands for no one object, or for one that is gone.
		message = fmt.Sprintf("%s %s: %s", key.Controller, path.Join(key.Namespace, key.Name), message)
		subject, ok = findSubject(s.Tenant, Namespaces.Key("", key.Namespace))
	}
	if !ok {
		subject, ok = findSubject(s.Tenant, Namespaces.Key("", metav1.NamespaceSystem))
	}
	if ok {
		ctx, cancel := context.WithTimeout(s.ctx, failureEventTimeout)
		defer cancel()
		s.tenant.events.warn(ctx, subject, reason, message)
	}
}

// describe words an error for the tenant. An error of the super cluster or of the network may name addresses and webhooks
// that the tenant must not learn of, so only its class is told.
func describe(s translate.Settings, namespace string, err error) (reason, message string) {
	if Refused(err) {
		return RefusedReason, s.Explain(namespace, err)
	}
	if own, ok := errors.AsType[cache.TenantError](err); ok {
		return FailedReason, text.Clip(own.Error(), translate.MaxMessage)
	}
	if errors.Is(err, ErrWait) {
		return WaitingReason, s.Explain(namespace, err)
	}
	return FailedReason, fmt.Sprintf("The sync with %s keeps failing (%s); the syncer's log says why",
		targetcluster.Placement(s.TargetName), cmp.Or(apierrors.ReasonForError(err), "Error"))
}

// findSubject returns a reference to the cached object with that key, if there is one.
func findSubject(side *Side, key Key) (corev1.ObjectReference, bool) {
	c := side.caches.find(func(c *resourceCache) bool { return c.controller == key.Controller })
	if c == nil {
		return corev1.ObjectReference{}, false
	}
	obj, ok := c.Get(key.Namespace, key.Name)
	if !ok {
		return corev1.ObjectReference{}, false
	}
	return referenceTo(c.GroupVersion().WithKind(c.Kind), obj), true
}

func referenceTo(kind schema.GroupVersionKind, obj client.Object) corev1.ObjectReference {
	return corev1.ObjectReference{
		APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
	}
}
