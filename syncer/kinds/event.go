package kinds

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

// eventPatience is how long an event waits for the cache to show the object that it is about.
const eventPatience = 5 * time.Second

// Events about copies come up, in the tenant's names. Each server expires its own.
var Events = engine.Controller{
	Name:       engine.Events.Kind,
	Background: true,
	Deferred:   true,
	Reads:      []engine.CacheRef{engine.Events.TenantCache()},
	Watches: []engine.Watch{engine.Events.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Event]) {
		if namespace, ok := engine.Namespaces.In(s.Super).Get("", c.Last.Namespace); ok && !c.Gone {
			s.Enqueue(engine.Events.Key(namespace.Annotations[keys.Namespace], c.Now.Name))
		}
	})},
	Reconcile: reconcileEvent,
}

func reconcileEvent(ctx context.Context, s *engine.Session, key engine.Key) error {
	below, ok := engine.Events.In(s.Super).Get(s.Namespace(key.Namespace), key.Name)
	if !ok || aboutOurs(below) {
		return nil
	}
	above := engine.Events.In(s.Tenant)
	actual, exists := above.Get(key.Namespace, key.Name)
	// After a restart this is so for nearly all.
	if exists && actual.Count == below.Count && actual.Message == below.Message && actual.LastTimestamp.Equal(&below.LastTimestamp) && below.Series == nil {
		return nil
	}
	subject, ok := s.OriginalOf(below.InvolvedObject)
	if !ok {
		if time.Since(below.CreationTimestamp.Time) < eventPatience {
			return fmt.Errorf("%w for the event's subject", engine.ErrWait)
		}
		return nil
	}
	want := translateEvent(s.Settings, below, subject)
	var err error
	if exists {
		changed := actual.DeepCopy()
		changed.Count, changed.LastTimestamp, changed.Series, changed.Message = want.Count, want.LastTimestamp, want.Series, want.Message
		if !equality.Semantic.DeepEqual(changed, actual) && s.AllowEvent() {
			_, err = above.Update(ctx, changed)
		}
	} else if s.AllowEvent() {
		_, err = above.Create(ctx, want)
	}
	// No one reads the events of a namespace that is going, and one that is refused will be refused again.
	if engine.Refused(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// aboutOurs reports whether the event tells of the ordinary course of something that we added to a pod. A kubelet may
// look for the tokens a moment before they are there, and a failure to issue them has an event of its own.
func aboutOurs(event *corev1.Event) bool {
	if event.Type == corev1.EventTypeNormal {
		return strings.Contains(event.InvolvedObject.FieldPath, mapping.HelperContainer)
	}
	return strings.Contains(event.Message, podtranslate.TokenSecret("")) && strings.HasSuffix(event.Message, "not found")
}

func translateEvent(s translate.Settings, below *corev1.Event, subject corev1.ObjectReference) *corev1.Event {
	event := below.DeepCopy()
	event.ObjectMeta = translate.ManagedMeta(subject.Namespace, below.Name)
	event.InvolvedObject = subject
	// The related object, such as a pod that preempts this one, may be a neighbour's.
	event.Related = nil
	event.Message = podtranslate.Message(s, subject.Namespace, below.InvolvedObject.UID, subject.UID, below.Message)
	event.Source.Host = s.NodeName(below.Source.Host)
	if before, node, ok := strings.Cut(event.Message, " to "); ok && below.Reason == "Scheduled" {
		event.Message = before + " to " + s.NodeName(node)
	}
	return event
}
