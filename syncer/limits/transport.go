package limits

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	// maxResponse bounds a watch's event, and any response but a list. An API server stores no object that is half as large.
	maxResponse = 8 << 20
	// wireFactor is how many times larger a list may be than what is cached of it, which has no managed fields.
	wireFactor = 3
	// maxBacklog is how many bytes of changes may wait for their handlers before the tenant's watches are no longer read.
	maxBacklog  = 16 << 20
	backlogPoll = 10 * time.Millisecond
)

// listLoadKey is the context key of a *load: what one cache's list has fetched so far.
type listLoadKey struct{}

// eventSizeKey is the context key of an *atomic.Int64: the bytes that a watch has fetched since its last event.
type eventSizeKey struct{}

// WrapTransport returns a transport that reads the tenant's responses no faster, and no further, than its limits allow.
func (m *Meter) WrapTransport(next http.RoundTripper) http.RoundTripper {
	return meteredTransport{meter: m, next: next}
}

type meteredTransport struct {
	meter *Meter
	next  http.RoundTripper
}

// WrappedRoundTripper lets the client's idle connections be closed.
func (t meteredTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t meteredTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	body := &meteredBody{ReadCloser: response.Body, meter: t.meter, ctx: r.Context()}
	body.list, _ = r.Context().Value(listLoadKey{}).(*load)
	// client-go opens a stream with any status of success, and not only with 200.
	if response.StatusCode/100 == 2 {
		body.eventSize, _ = r.Context().Value(eventSizeKey{}).(*atomic.Int64)
	}
	if body.eventSize == nil && body.list == nil {
		body.ReadCloser = http.MaxBytesReader(nil, response.Body, maxResponse)
	}
	response.Body = body
	return response, nil
}

type meteredBody struct {
	io.ReadCloser
	meter *Meter
	ctx   context.Context
	// list is set for a cache's list, and eventSize for its watch.
	list      *load
	eventSize *atomic.Int64
}

func (b *meteredBody) Read(p []byte) (int, error) {
	m := b.meter
	for b.eventSize != nil && m.backlog.Load() > maxBacklog && b.ctx.Err() == nil {
		m.clock.Sleep(backlogPoll)
	}
	n, err := b.ReadCloser.Read(p[:min(len(p), m.reads.Burst())])
	if b.list != nil {
		share := int64(n+wireFactor-1) / wireFactor
		b.list.bytes.Add(share)
		err = cmp.Or(m.add(&m.listed, 0, share), err)
	}
	// client-go would read an event in JSON to its end, however far that is.
	if b.eventSize != nil && b.eventSize.Add(int64(n)) > maxResponse {
		return 0, &http.MaxBytesError{Limit: maxResponse}
	}
	if delay := m.take(m.reads, n, "readKiBPerSecond"); delay > 0 {
		select {
		case <-m.clock.After(delay):
		case <-b.ctx.Done():
		}
	}
	return n, err
}
