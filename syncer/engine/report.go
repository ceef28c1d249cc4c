package engine

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
)

// RefusedReason is the reason of the event, and of a pod's condition, that tells a tenant why its object stays above.
const RefusedReason = "Refused"

// maxMessage keeps a refusal that quotes a huge object from being refused in turn.
const maxMessage = 2048

// Refused reports whether the error is a refusal by the profile or by a server, which the tenant should be told of.
func Refused(err error) bool {
	var refusal policy.Refusal
	return errors.As(err, &refusal) || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) ||
		apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// Explain words an error about one of the tenant's namespaces for the tenant.
func (s Settings) Explain(namespace string, err error) string {
	return text.Clip(s.Reword(namespace, err.Error()), maxMessage)
}

// Report passes err on. If it is a refusal, the tenant's object first gets a warning event, once for each message.
func (r Resource[T]) Report(ctx context.Context, t *Session, obj T, err error) error {
	if Refused(err) {
		r.Warn(ctx, t, obj, RefusedReason, t.Explain(obj.GetNamespace(), err))
	}
	return err
}

// Warn gives the tenant's object a warning event, once for each message.
func (r Resource[T]) Warn(ctx context.Context, t *Session, obj T, reason, message string) {
	t.warn(ctx, referenceTo(r.GroupVersion().WithKind(r.Kind), obj), reason, message)
}

func referenceTo(kind schema.GroupVersionKind, obj client.Object) corev1.ObjectReference {
	return corev1.ObjectReference{
		APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
	}
}

func (t *Session) warn(ctx context.Context, subject corev1.ObjectReference, reason, message string) {
	namespace := cmp.Or(subject.Namespace, metav1.NamespaceDefault)
	name := "nested." + mapping.Digest(string(subject.UID)+message)
	patience, cancel := context.WithTimeout(ctx, attachPatience)
	defer cancel()
	if _, failure := t.awaitCaches(patience, []Watch{Events.WatchTenant(nil)}); failure != nil {
		return // The next try tells.
	}
	events := Events.In(t.Tenant)
	if _, told := events.Get(namespace, name); told || !t.AllowEvent() {
		return
	}
	now := metav1.Now()
	_, failure := events.Create(ctx, &corev1.Event{
		ObjectMeta: ManagedMeta(namespace, name), InvolvedObject: subject,
		Type: corev1.EventTypeWarning, Reason: reason, Message: message,
		Source:         corev1.EventSource{Component: "nested-syncer"},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
	if failure = client.IgnoreAlreadyExists(failure); failure != nil {
		klog.FromContext(ctx).V(2).Info("Could not write an event", "reason", failure.Error())
	}
}
