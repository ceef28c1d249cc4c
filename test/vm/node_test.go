//go:build e2e && linux

package vm

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

// node plays the cell node for one cell.
type node struct {
	t       *testing.T
	welcome link.Welcome

	mu    sync.Mutex
	state nodeState
	key   []byte
	link  *link.Link
}

type nodeState struct {
	Pod     *corev1.Pod
	Links   int
	Reports []link.Report
	// Reasons are those of the pod's events.
	Reasons []string
}

func (n *node) State() nodeState {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.state
}

func (n *node) serve(listener net.Listener, own tls.Certificate) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		l, err := link.ServerHandshake(n.t.Context(), conn, own, n.admit)
		if err != nil {
			fmt.Println("Refused a call:", err)
			continue
		}
		go l.Serve(n.routes())
		n.mu.Lock()
		n.link = l
		n.state.Links++
		n.mu.Unlock()
		view, _ := json.Marshal(link.Update{Whole: true, Pod: n.State().Pod})
		if _, err := n.call(http.MethodPut, link.ViewPath, view); err != nil {
			fmt.Println("Pushing the view:", err)
		}
	}
}

func (n *node) admit(_ context.Context, hello link.Hello, certificate *x509.Certificate) (link.Welcome, error) {
	if n.key == nil && string(hello.Proof) == proof {
		n.key = certificate.RawSubjectPublicKeyInfo
	}
	if !bytes.Equal(n.key, certificate.RawSubjectPublicKeyInfo) {
		return link.Welcome{}, errors.New("not the enrolled key")
	}
	return n.welcome, nil
}

func (n *node) call(method, path string, body []byte) (string, error) {
	request, err := http.NewRequestWithContext(n.t.Context(), method, link.URL+path, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	n.mu.Lock()
	l := n.link
	n.mu.Unlock()
	response, err := l.Transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", response.Status, answer)
	}
	return string(answer), err
}

func (n *node) routes() http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, answer func(body []byte) ([]byte, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			n.mu.Lock()
			defer n.mu.Unlock()
			reply, err := answer(body)
			if err != nil {
				w.WriteHeader(http.StatusBadRequest)
			}
			_, _ = w.Write(reply)
		})
	}
	handle("GET "+link.PodPath, func([]byte) ([]byte, error) { return json.Marshal(n.state.Pod) })
	handle("PATCH "+link.StatusPath, n.patch)
	handle("POST "+link.EventPath, func(body []byte) ([]byte, error) {
		var event corev1.Event
		err := json.Unmarshal(body, &event)
		fmt.Println("Event:", event.Reason, event.Message)
		n.state.Reasons = append(n.state.Reasons, event.Reason)
		return body, err
	})
	handle("POST "+link.ReportPath, func(body []byte) ([]byte, error) {
		var report link.Report
		err := json.Unmarshal(body, &report)
		n.state.Reports = append(n.state.Reports, report)
		return nil, err
	})
	return mux
}

func (n *node) patch(patch []byte) ([]byte, error) {
	pod, err := json.Marshal(n.state.Pod)
	if err != nil {
		return nil, err
	}
	if pod, err = strategicpatch.StrategicMergePatch(pod, patch, corev1.Pod{}); err != nil {
		return nil, err
	}
	n.state.Pod = &corev1.Pod{}
	return pod, json.Unmarshal(pod, n.state.Pod)
}
