package waker

import (
	"encoding/json"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// maxHold is less than the shortest timeout of common clients. client-go tries ten times.
	maxHold = 8 * time.Second
	minHold = 250 * time.Millisecond
)

// hold keeps a request until the API server is up, and has the client send it again on a new connection.
func (t *tenant) hold(rw http.ResponseWriter, r *http.Request) {
	rw.Header().Set("Connection", "close")
	if who, valid := t.currentKeys().users.authenticate(r); !valid || !who.isUser() {
		unavailable(rw, "the cluster is asleep; a request with a user's credentials wakes it")
		return
	}
	t.touch()
	phase, since := t.noteRequest()
	timeout := maxHold
	if phase == Serving {
		// The Service still leads here on the client's node. Each try waits as long as all before it, which makes the tries last.
		timeout = min(max(time.Since(since), minHold), maxHold)
	}
	retryAfter := "1"
	t.await(r.Context(), timeout, func() bool {
		if t.phase == Serving {
			retryAfter = "0"
		}
		// A request that came just before the sleep has to come again to count.
		return t.phase != phase && t.phase != Starting
	})
	rw.Header().Set("Retry-After", retryAfter)
	unavailable(rw, "the cluster is waking up; try again")
}

// noteRequest records that a client is waiting, and returns the phase and when it began.
func (t *tenant) noteRequest() (Phase, time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastRequestAt = time.Now()
	t.notify()
	return t.phase, t.phaseSince
}

func unavailable(rw http.ResponseWriter, message string) {
	rw.Header().Set("Content-Type", "application/json")
	rw.WriteHeader(http.StatusServiceUnavailable)
	_ = json.NewEncoder(rw).Encode(metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: http.StatusServiceUnavailable, Reason: metav1.StatusReasonServiceUnavailable, Message: message,
	})
}
