package facade

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

func (f *Facade) routeEvents() {
	const core, newer = "/api/v1" + inNamespace + "/events", "/apis/events.k8s.io/v1" + inNamespace + "/events"
	f.handle("POST "+core, f.event)
	// Only kube-proxy uses the newer API, and about the Node.
	f.handle("POST "+newer, func(w http.ResponseWriter, r *http.Request) error {
		event, err := readObject(r, eventsv1.SchemeGroupVersion.WithKind("Event"))
		if err == nil {
			reply(w, http.StatusCreated, event)
		}
		return err
	})
	for _, path := range []string{core, newer} {
		// On a 404, an event recorder posts the whole event again, which is the form that the cell node accepts.
		f.handle("PATCH "+path+"/{name}", func(_ http.ResponseWriter, r *http.Request) error {
			return apierrors.NewNotFound(corev1.Resource("events"), r.PathValue("name"))
		})
	}
}

// event forwards the events of the pod, and drops those of the Node.
func (f *Facade) event(w http.ResponseWriter, r *http.Request) error {
	event, err := readObject(r, corev1.SchemeGroupVersion.WithKind("Event"))
	if err != nil {
		return err
	}
	if event.(*corev1.Event).InvolvedObject.UID == f.pod.Load().UID {
		if err := f.post(r.Context(), event.(*corev1.Event)); err != nil {
			return err
		}
	}
	reply(w, http.StatusCreated, event)
	return nil
}

// Warn emits a warning event on the pod, which replaces the last one with the same reason. Nobody can log in to a cell,
// so this is how the pod's owner learns of a problem in the VM.
func (f *Facade) Warn(ctx context.Context, reason, message string) error {
	select {
	case <-f.synced.opened:
	case <-ctx.Done():
		return ctx.Err()
	}
	pod, now := f.pod.Load(), metav1.Now()
	return f.post(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: pod.Namespace, Name: fmt.Sprintf("%.200s.%x", pod.Name, reason)},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Type:           corev1.EventTypeWarning, Reason: reason, Message: fmt.Sprintf("%.1000s", message),
		Source:         corev1.EventSource{Component: "cell-agent", Host: pod.Spec.NodeName},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
}

func (f *Facade) post(ctx context.Context, event *corev1.Event) error {
	body, err := json.Marshal(event)
	if err != nil {
		return err
	}
	_, err = f.call(ctx, http.MethodPost, link.EventPath, body)
	return err
}
