package limits

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	pageTimeout = 2 * time.Minute
	// listTries is how many lists must fail in a row, while the API server answers, before the failure is reported.
	listTries = 3
)

// Source guards the lists and watches that feed one of a tenant's caches. It counts them against the tenant's limits, and
// passes on nothing from a cluster that Verify rejects, whose list would make every copy look like an orphan.
type Source struct {
	Meter *Meter
	// ItemType is the Go type that each item of a list must have.
	ItemType reflect.Type
	// Verify is called after each list and each new watch, and returns nil if the server is still the right cluster.
	Verify func(context.Context) error
	// Listed gets nil after each list that succeeds, and the error once lists keep failing although Verify succeeds.
	Listed func(error)

	// A cache makes one call at a time, so this needs no lock.
	failures int

	// pages is what the current list has fetched, and eventSize the bytes of the event that is being read.
	pages     load
	eventSize atomic.Int64
}

// Delivered counts a change that has reached the cache. Old or now may be nil.
func (s *Source) Delivered(old, now client.Object) {
	s.eventSize.Store(0)
	s.Meter.CountCached(old, now)
}

// List implements cache.Guard.
func (s *Source) List(ctx context.Context, o metav1.ListOptions, fetch toolscache.ListWithContextFunc) (runtime.Object, error) {
	if o.Continue == "" {
		s.releasePages()
	}
	page, err := s.page(ctx, o, fetch)
	// Whatever the outcome, it counts only if it came from the right cluster.
	unverified := s.Verify(ctx)
	if err == nil {
		s.failures = 0
		s.Listed(nil)
	} else if unverified == nil {
		s.failures++
		if s.failures >= listTries {
			s.Listed(err)
		}
	}
	if err = cmp.Or(err, unverified); err != nil {
		s.releasePages()
		return nil, err
	}
	return page, nil
}

func (s *Source) page(ctx context.Context, o metav1.ListOptions, fetch toolscache.ListWithContextFunc) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, listLoadKey{}, &s.pages), pageTimeout)
	defer cancel()
	page, err := fetch(ctx, o)
	if err != nil {
		return nil, err
	}
	var items int64
	err = meta.EachListItem(page, func(item runtime.Object) error {
		items++
		if reflect.TypeOf(item) != s.ItemType {
			return fmt.Errorf("the list holds a %T", item)
		}
		item.(client.Object).SetManagedFields(nil)
		return nil
	})
	s.pages.objects.Add(items)
	return page, errors.Join(err, s.Meter.add(&s.Meter.listed, items, 0))
}

// releasePages stops counting the last list, which has reached the cache or has failed.
func (s *Source) releasePages() {
	_ = s.Meter.add(&s.Meter.listed, -s.pages.objects.Swap(0), -s.pages.bytes.Swap(0))
}

// Watch implements cache.Guard.
func (s *Source) Watch(ctx context.Context, open func(context.Context) (io.ReadCloser, error)) (io.ReadCloser, error) {
	s.releasePages()
	s.eventSize.Store(0)
	changes, err := open(context.WithValue(ctx, eventSizeKey{}, &s.eventSize))
	if err != nil {
		return nil, err
	}
	if err := s.Verify(ctx); err != nil {
		_ = changes.Close()
		return nil, err
	}
	return changes, nil
}
