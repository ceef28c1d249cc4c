package gateway

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
)

const maxEventText = 2048

// event stores an Event that the cell reports about its pod.
func (c *Connection) event(ctx context.Context, body []byte) (runtime.Object, error) {
	sent, err := decode[corev1.Event](body)
	if err != nil {
		return nil, err
	}
	if sent.InvolvedObject.UID != c.Pod.UID {
		return nil, forbidden("a cell may only report on its pod")
	}
	// This is not a 429, because a kubelet would retry after that. After a 400 it drops the event.
	if !c.events.Allow() {
		return nil, apierrors.NewBadRequest("too many events")
	}
	event := &corev1.Event{
		// The name begins with the cell's, so that a cell cannot overwrite another's event.
		ObjectMeta: metav1.ObjectMeta{Namespace: c.Pod.Namespace, Name: c.cell + "." + mapping.Digest(sent.Name)},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: "Pod", Namespace: c.Pod.Namespace, Name: c.Pod.Name, UID: c.Pod.UID, FieldPath: clipEventText(sent.InvolvedObject.FieldPath),
		},
		Type: clipEventText(sent.Type), Reason: clipEventText(sent.Reason), Message: clipEventText(sent.Message),
		FirstTimestamp: sent.FirstTimestamp, LastTimestamp: sent.LastTimestamp, Count: sent.Count,
		Source:              corev1.EventSource{Component: "kubelet", Host: c.gateway.Welcome.NodeName},
		ReportingController: "kubelet", ReportingInstance: c.gateway.Welcome.NodeName,
	}
	if err = c.gateway.Client.Create(ctx, event); apierrors.IsAlreadyExists(err) {
		err = c.gateway.Client.Patch(ctx, event, client.Merge)
	}
	sent.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Event"))
	return &sent, err
}

func clipEventText(message string) string { return text.Clip(message, maxEventText) }
