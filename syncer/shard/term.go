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

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/shardlease"
)

// ErrLost is wrapped by the error of a term that has ended although its leader did not resign.
var ErrLost = errors.New("the shard's lease is lost")

// Term is one replica's time as a shard's leader.
type Term struct {
	Shard string

	candidate Candidate
	lease     *coordinationv1.Lease

	mu sync.Mutex
	// renewed is when the last renewal that succeeded was sent, and zero before and after the term.
	renewed time.Time
	// changed is closed when renewed has changed.
	changed chan struct{}
}

// newTerm returns a term that has yet to begin.
func newTerm(c Candidate, shard string) *Term {
	return &Term{Shard: shard, candidate: c, changed: make(chan struct{})}
}

// Keep renews the lease until ctx ends. It returns an error if another replica has taken the lease, or if no renewal has
// succeeded for the RenewDeadline or for a minute, whichever is shorter.
func (t *Term) Keep(ctx context.Context) error {
	defer t.setRenewed(time.Time{})
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(t.candidate.RetryPeriod):
		}
		// By then another shard may have taken a tenant, even if no one has touched this lease.
		if silent := time.Since(t.renewed); silent > min(t.candidate.RenewDeadline, shardlease.GracePeriod) {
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
	ctx, cancel := context.WithTimeout(ctx, t.candidate.requestTimeout())
	defer cancel()
	err := t.write(ctx, t.lease)
	if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return err
	}
	// A renewal that timed out may have been stored all the same.
	lease, err := t.candidate.Leases.Get(ctx, t.lease.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: t.lease.Name}}
	case err != nil:
		return err
	case holder(lease) != t.candidate.Identity:
		return fmt.Errorf("%w: its holder is now %q", ErrLost, holder(lease))
	}
	return t.write(ctx, lease)
}

func (t *Term) write(ctx context.Context, read *coordinationv1.Lease) error {
	sent := time.Now()
	lease, err := t.candidate.write(ctx, t.Shard, read)
	if err == nil {
		t.lease = lease
		t.setRenewed(sent)
	}
	return err
}

func (t *Term) setRenewed(renewed time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.changed)
	t.renewed, t.changed = renewed, make(chan struct{})
}

// Resign lets a standby take over at once. Call it after Keep has returned, when the shard's work has stopped.
func (t *Term) Resign(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, t.candidate.requestTimeout())
	defer cancel()
	lease, err := t.candidate.Leases.Get(ctx, t.lease.Name, metav1.GetOptions{})
	if err != nil || holder(lease) != t.candidate.Identity {
		return client.IgnoreNotFound(err)
	}
	lease.Spec.HolderIdentity = new("")
	_, err = t.candidate.Leases.Update(ctx, lease, metav1.UpdateOptions{})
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
		renewed, changed := t.renewed, t.changed
		t.mu.Unlock()
		switch {
		case renewed.IsZero():
			return ErrLost
		case time.Since(renewed) < writable(t.candidate.LeaseDuration):
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("waiting for the shard's lease to be renewed: %w", ctx.Err())
		}
	}
}
