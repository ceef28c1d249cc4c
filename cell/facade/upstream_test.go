package facade

import (
	"encoding/json"
	"io"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

// expect has the node answer with the object, and returns the bodies that it is sent.
func (f *fixture) expect(pattern string, code int, answer runtime.Object) <-chan string {
	bodies := make(chan string, 10)
	f.node.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(answer)
	})
	return bodies
}

func TestThePodsWritesGoToTheNode(t *testing.T) {
	f, ctx := started(t), t.Context()
	pods := f.CoreV1().Pods("ns")
	f.Expect(errOf(pods.Get(ctx, "pod", metav1.GetOptions{}))).
		To(Satisfy(apierrors.IsServiceUnavailable), "a 404 that is no Status does not say that the pod is gone")

	running := thePod()
	running.Status.Phase = corev1.PodRunning
	const patch = `{"status":{"phase":"Running"}}`
	patches := f.expect("PATCH "+link.StatusPath, http.StatusOK, running)
	f.Expect(pods.Patch(ctx, "pod", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, "status")).
		To(HaveField("Status.Phase", corev1.PodRunning))
	f.Expect(patches).To(Receive(Equal(patch)))

	f.expect("DELETE "+link.PodPath, http.StatusConflict, statusOf(apierrors.NewConflict(corev1.Resource("pods"), "pod", io.EOF)))
	f.Expect(pods.Delete(ctx, "pod", metav1.DeleteOptions{})).To(Satisfy(apierrors.IsConflict))
}

func TestOnlyThePodsAccountGetsTokens(t *testing.T) {
	f, ctx := started(t), t.Context()
	requests := f.expect("POST "+link.TokenPath, http.StatusCreated,
		&authenticationv1.TokenRequest{Status: authenticationv1.TokenRequestStatus{Token: "token"}})
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{"vault"}}}
	accounts := f.CoreV1().ServiceAccounts("ns")
	f.Expect(errOf(accounts.CreateToken(ctx, "other", request, metav1.CreateOptions{}))).To(Satisfy(apierrors.IsForbidden))
	f.Expect(accounts.CreateToken(ctx, "account", request, metav1.CreateOptions{})).To(HaveField("Status.Token", "token"))
	f.Expect(requests).To(Receive(ContainSubstring(`"audiences":["vault"]`)))
}

func TestThePodsEventsGoToTheNodeWhole(t *testing.T) {
	f := started(t)
	events := f.expect("POST "+link.EventPath, http.StatusCreated, &corev1.Event{})
	broadcaster := record.NewBroadcaster(record.WithContext(t.Context()))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: f.CoreV1().Events("")})
	recorder := broadcaster.NewRecorder(scheme, corev1.EventSource{Component: "kubelet"})

	recorder.Event(&corev1.ObjectReference{Kind: "Node", Name: "cells"}, corev1.EventTypeNormal, "Starting", "")
	for _, count := range []string{`"count":1`, `"count":2`} {
		recorder.Event(thePod(), corev1.EventTypeWarning, "BackOff", "again")
		var event string
		f.Eventually(events).Should(Receive(&event))
		f.Expect(event).To(And(ContainSubstring(`"reason":"BackOff"`), ContainSubstring(count)))
	}
	f.Expect(f.facade.Warn(t.Context(), "Broken", "why")).To(Succeed())
	f.Expect(events).To(Receive(And(ContainSubstring(`"uid":"uid"`), ContainSubstring(`"message":"why"`))))
	f.Expect(f.facade.Denied()).To(BeZero())
}
