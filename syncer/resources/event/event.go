// Package event shows a tenant the super cluster's events about its copies.
package event

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// subjectTimeout is how long an event waits for the cache to show the object that it is about.
const subjectTimeout = 5 * time.Second

// Controller syncs events to the tenant, in the tenant's names. Each API server expires its own events.
var Controller = engine.Controller{
	Name:     engine.Events.Kind,
	Yields:   true,
	Deferred: true,
	Reads:    []engine.CacheRef{engine.Events.TenantCache()},
	Watches: []engine.Watch{engine.Events.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Event]) {
		if namespace, ok := engine.Namespaces.In(s.Super).Get("", c.Last.Namespace); ok && !c.Gone {
			s.Enqueue(engine.Events.Key(namespace.Annotations[keys.Namespace], c.Now.Name))
		}
	})},
	Reconcile: reconcile,
}

func reconcile(ctx context.Context, s *engine.Session, key engine.Key) error {
	source, ok := engine.Events.In(s.Super).Get(s.Namespace(key.Namespace), key.Name)
	if !ok || isSyncerNoise(source) {
		return nil
	}
	events := engine.Events.In(s.Tenant)
	actual, exists := events.Get(key.Namespace, key.Name)
	// After a restart nearly all events are up to date.
	if exists && actual.Count == source.Count && actual.Message == source.Message && actual.LastTimestamp.Equal(&source.LastTimestamp) && source.Series == nil {
		return nil
	}
	subject, ok := s.OriginalOf(source.InvolvedObject)
	if !ok {
		if s.Clock().Since(source.CreationTimestamp.Time) < subjectTimeout {
			return fmt.Errorf("%w for the event's subject", engine.ErrWait)
		}
		return nil
	}
	want := translateEvent(s.Settings, source, subject)
	var err error
	if exists {
		changed := actual.DeepCopy()
		changed.Count, changed.LastTimestamp, changed.Series, changed.Message = want.Count, want.LastTimestamp, want.Series, want.Message
		if !equality.Semantic.DeepEqual(changed, actual) && s.AllowEvent() {
			_, err = events.Update(ctx, changed)
		}
	} else if s.AllowEvent() {
		_, err = events.Create(ctx, want)
	}
	// No one reads the events of a namespace that is being deleted, and an event that is refused will be refused again.
	if engine.Refused(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// isSyncerNoise reports whether an event is a routine one about something that the syncer added to a pod. A kubelet may
// look for the tokens a moment before they are there, and a failure to issue them has an event of its own.
func isSyncerNoise(event *corev1.Event) bool {
	if event.Type == corev1.EventTypeNormal {
		return strings.Contains(event.InvolvedObject.FieldPath, mapping.HelperContainer)
	}
	return strings.Contains(event.Message, podtranslate.TokenSecret("")) && strings.HasSuffix(event.Message, "not found")
}

func translateEvent(s translate.Settings, source *corev1.Event, subject corev1.ObjectReference) *corev1.Event {
	event := source.DeepCopy()
	event.ObjectMeta = translate.ManagedMeta(subject.Namespace, source.Name)
	event.InvolvedObject = subject
	// The related object, such as a pod that preempts this one, may be a neighbour's.
	event.Related = nil
	event.Message = podtranslate.Message(s, subject.Namespace, source.InvolvedObject.UID, subject.UID, source.Message)
	event.Source.Host = s.NodeName(source.Source.Host)
	if before, node, ok := strings.Cut(event.Message, " to "); ok && source.Reason == "Scheduled" {
		event.Message = before + " to " + s.NodeName(node)
	}
	return event
}
