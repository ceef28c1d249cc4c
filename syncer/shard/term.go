package shard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ErrLost is wrapped by the error of a term that has ended against its leader's will.
var ErrLost = errors.New("the shard's lease is lost")

// Term is one replica's time as a shard's leader.
type Term struct {
	Shard string

	of    Candidate
	lease *coordinationv1.Lease

	mu sync.Mutex
	// signed is when the last renewal that succeeded was sent, and zero once the term is over.
	signed time.Time
	// news is closed when signed has changed.
	news chan struct{}
}

// Keep renews the lease until ctx ends. It returns an error if another replica has taken it, or after a
// silence as long as the RenewDeadline or a minute.
func (t *Term) Keep(ctx context.Context) error {
	defer t.note(time.Time{})
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(t.of.RetryPeriod):
		}
		// By then another shard may have taken a tenant, even if no one has touched this lease.
		if silent := time.Since(t.signed); silent > min(t.of.RenewDeadline, abandonedAfter) {
			return fmt.Errorf("%w: it has not been renewed for %s", ErrLost, silent.Round(time.Second))
		}
		switch err := t.renew(ctx); {
		case err == nil, ctx.Err() != nil:
		case errors.Is(err, ErrLost):
			return err
		default:
			klog.FromContext(ctx).Error(err, "Cannot renew the shard's lease", "shard", t.Shard)
		}
	}
}

func (t *Term) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, t.of.requestTimeout())
	defer cancel()
	err := t.sign(ctx, t.lease)
	if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return err
	}
	// A renewal that timed out may have been stored all the same.
	lease, err := t.of.Leases.Get(ctx, t.lease.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: t.lease.Name}}
	case err != nil:
		return err
	case holder(lease) != t.of.Identity:
		return fmt.Errorf("%w: its holder is now %q", ErrLost, holder(lease))
	}
	return t.sign(ctx, lease)
}

func (t *Term) sign(ctx context.Context, read *coordinationv1.Lease) error {
	sent := time.Now()
	lease, err := t.of.write(ctx, t.Shard, read)
	if err == nil {
		t.lease = lease
		t.note(sent)
	}
	return err
}

func (t *Term) note(signed time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.news)
	t.signed, t.news = signed, make(chan struct{})
}

// Resign lets a standby take over at once. Call it after Keep has returned, when the shard's work has stopped.
func (t *Term) Resign(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, t.of.requestTimeout())
	defer cancel()
	lease, err := t.of.Leases.Get(ctx, t.lease.Name, metav1.GetOptions{})
	if err != nil || holder(lease) != t.of.Identity {
		return client.IgnoreNotFound(err)
	}
	lease.Spec.HolderIdentity = new("")
	_, err = t.of.Leases.Update(ctx, lease, metav1.UpdateOptions{})
	return err
}

// Gate returns a transport that holds writes back while another replica could be the leader.
func (t *Term) Gate(next http.RoundTripper) http.RoundTripper { return gate{t, next} }

type gate struct {
	*Term
	next http.RoundTripper
}

func (g gate) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet {
		if err := g.await(r.Context()); err != nil {
			if r.Body != nil {
				_ = r.Body.Close()
			}
			return nil, err
		}
	}
	return g.next.RoundTrip(r)
}

// WrappedRoundTripper lets client-go find the underlying connections.
func (g gate) WrappedRoundTripper() http.RoundTripper { return g.next }

func (t *Term) await(ctx context.Context) error {
	for {
		t.mu.Lock()
		signed, news := t.signed, t.news
		t.mu.Unlock()
		switch {
		case signed.IsZero():
			return ErrLost
		// The margin is for a write that is already on its way when the lease lapses.
		case time.Since(signed) < t.of.LeaseDuration*3/4:
			return nil
		}
		select {
		case <-news:
		case <-ctx.Done():
			return fmt.Errorf("waiting for the shard's lease to be renewed: %w", ctx.Err())
		}
	}
}
