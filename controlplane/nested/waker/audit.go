package waker

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/apiserver/pkg/authentication/user"
)

// AuditPath takes the API server's audit events, on the tenant's port.
const AuditPath = "/audit"

const (
	// maxEvent is ten times the size at which an API server truncates an event.
	maxEvent            = 1 << 20
	auditBytesPerSecond = 8 << 20
)

// auditLimits bound the memory and the CPU that a tenant's events take.
type auditLimits struct {
	batches *semaphore.Weighted
	bytes   *rate.Limiter
}

func newAuditLimits() auditLimits {
	return auditLimits{semaphore.NewWeighted(1), rate.NewLimiter(auditBytesPerSecond, auditBytesPerSecond)}
}

func (t *tenant) audit(rw http.ResponseWriter, r *http.Request) {
	// The other components' certificates come from the same CA.
	chain := r.TLS.PeerCertificates
	if !t.currentKeys().components.validChain(chain) || !slices.Contains(chain[0].Subject.Organization, user.SystemPrivilegedGroup) {
		rw.Header().Set("Connection", "close")
		http.Error(rw, "forbidden", http.StatusForbidden)
		return
	}
	if err := t.readBatch(r); err != nil {
		t.touch() // It may have told of a user.
		rw.Header().Set("Connection", "close")
		http.Error(rw, err.Error(), http.StatusBadRequest)
	}
}

func (t *tenant) readBatch(r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	if err := t.auditLimits.batches.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.auditLimits.batches.Release(1)
	// Even an empty batch has its cost.
	if err := t.auditLimits.bytes.WaitN(ctx, auditBytesPerSecond/connectionsPerSecond); err != nil {
		return err
	}
	return eachEvent(throttledReader{ctx, r.Body, t.auditLimits.bytes}, func(e *auditv1.Event) {
		t.outsiders.record(e, time.Now())
		t.users.record(e, time.Now())
	})
}

// eachEvent decodes an EventList, and has only one of its events in memory at a time.
func eachEvent(list io.Reader, visit func(*auditv1.Event)) error {
	limited := &io.LimitedReader{R: list, N: maxEvent}
	decoder := json.NewDecoder(limited)
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		if key == "items" {
			return eachItem(decoder, limited, visit)
		}
		if err := decoder.Decode(&json.RawMessage{}); err != nil {
			return err
		}
	}
	return errors.New("it is no EventList")
}

func eachItem(decoder *json.Decoder, limited *io.LimitedReader, visit func(*auditv1.Event)) error {
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		limited.N = maxEvent
		var event auditv1.Event
		if err := decoder.Decode(&event); err != nil {
			return err
		}
		visit(&event)
	}
	_, err := decoder.Token()
	return err
}

type throttledReader struct {
	ctx   context.Context
	next  io.Reader
	bytes *rate.Limiter
}

func (r throttledReader) Read(p []byte) (int, error) {
	n, err := r.next.Read(p)
	if throttled := r.bytes.WaitN(r.ctx, n); throttled != nil {
		return n, throttled
	}
	return n, err
}
