package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	pageTimeout = 2 * time.Minute
	// listTries is how often a list fails, while its API server answers, before the tenant is called unreadable.
	listTries = 3
)

// ErrUnreadable is wrapped by the Health of a tenant whose API server answers, but not with a list of what was asked for.
var ErrUnreadable = errors.New("cannot list")

// tenantSource feeds one cache from a tenant. Nothing gets through from a cluster other than the one that was synced,
// whose list would make every copy look like an orphan.
type tenantSource struct {
	t    *Session
	of   resource
	next *cache.ListWatch

	// A reflector makes one call at a time.
	pages    load
	failures int
	// event counts the bytes of the one that is being read.
	event atomic.Int64
}

func (t *Session) guard(of resource, next *cache.ListWatch, o *observer) cache.ListerWatcher {
	s, count := &tenantSource{t: t, of: of, next: next}, o.count
	o.count = func(old, now client.Object) {
		s.event.Store(0)
		count(old, now)
	}
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}, s)
}

// IsWatchListSemanticsUnSupported has the reflector use lists, whose end can be told from here.
func (*tenantSource) IsWatchListSemanticsUnSupported() bool { return true }

func (s *tenantSource) list(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
	if o.Continue == "" {
		s.release()
	}
	page, err := s.page(ctx, o)
	// Whatever the outcome, it counts only if it came from the right cluster.
	wrong := s.t.Verify(ctx)
	if err == nil {
		s.failures = 0
		s.t.setUnreadable(s.of, nil)
	} else if wrong == nil && !s.of.custom {
		if s.failures++; s.failures >= listTries {
			s.t.setUnreadable(s.of, fmt.Errorf("%w %s: %w", ErrUnreadable, s.of.GroupResource(), err))
		}
	}
	if err = cmp.Or(err, wrong); err != nil {
		s.release()
		return nil, err
	}
	return page, nil
}

func (s *tenantSource) page(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, listing{}, &s.pages), pageTimeout)
	defer cancel()
	page, err := s.next.ListWithContext(ctx, o)
	if err != nil {
		return nil, err
	}
	var items int64
	err = meta.EachListItem(page, func(item runtime.Object) error {
		if items++; reflect.TypeOf(item) != s.of.goType {
			return fmt.Errorf("the list holds a %T", item)
		}
		item.(client.Object).SetManagedFields(nil)
		return nil
	})
	s.pages.objects.Add(items)
	return page, errors.Join(err, s.t.meter.add(&s.t.meter.listed, items, 0))
}

func (s *tenantSource) release() {
	_ = s.t.meter.add(&s.t.meter.listed, -s.pages.objects.Swap(0), -s.pages.bytes.Swap(0))
}

func (s *tenantSource) watch(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
	s.release()
	s.event.Store(0)
	changes, err := s.next.WatchWithContext(context.WithValue(ctx, watching{}, &s.event), o)
	if err != nil {
		return nil, err
	}
	if err := s.t.Verify(ctx); err != nil {
		changes.Stop()
		return nil, err
	}
	return changes, nil
}
