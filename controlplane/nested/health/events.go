package health

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// LastEvent returns the newest event about an object, or an empty one.
func LastEvent(ctx context.Context, from client.Reader, obj metav1.Object) corev1.Event {
	events := &corev1.EventList{}
	about := client.MatchingFields{"involvedObject.uid": string(obj.GetUID())}
	if err := from.List(ctx, events, client.InNamespace(obj.GetNamespace()), about); err != nil {
		// A condition with less detail is better than none.
		ctrl.LoggerFrom(ctx).Error(err, "Cannot read events", "about", obj.GetName())
	}
	if len(events.Items) == 0 {
		return corev1.Event{}
	}
	// Times have whole seconds. Names end in the time of the first occurrence, in nanoseconds.
	return slices.MaxFunc(events.Items, func(a, b corev1.Event) int {
		return cmp.Or(lastSeen(a).Compare(lastSeen(b)), cmp.Compare(a.Name, b.Name))
	})
}

func lastSeen(event corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	}
	return event.EventTime.Time
}
