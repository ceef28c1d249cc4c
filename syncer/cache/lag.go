package cache

import (
	"context"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
)

// lag measures how long a cache has gone without a list or a watch. A reflector retries for ever and tells no one.
type lag struct {
	clock clock.PassiveClock
	since atomic.Pointer[time.Time]
	// interrupted stays set once a watch that was to bring changes has ended or failed.
	interrupted atomic.Bool
}

func (l *lag) begin() { l.since.CompareAndSwap(nil, new(l.clock.Now())) }

func (l *lag) interrupt() {
	l.begin()
	l.interrupted.Store(true)
}

func (l *lag) end() { l.since.Store(nil) }

func (l *lag) duration() time.Duration {
	if since := l.since.Load(); since != nil {
		return l.clock.Since(*since)
	}
	return 0
}

// track returns a source whose watches begin and end the lag.
func (l *lag) track(source *toolscache.ListWatch, hasSynced func() bool) toolscache.ListerWatcher {
	ended := func() {
		l.begin()
		if hasSynced() {
			l.interrupt()
		}
	}
	return &toolscache.ListWatch{
		ListWithContextFunc: source.ListWithContext,
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			l.begin()
			changes, err := source.WatchWithContext(ctx, o)
			if err != nil {
				ended()
				return nil, err
			}
			// A streamed list counts only once it is complete.
			if !ptr.Deref(o.SendInitialEvents, false) {
				l.end()
			}
			return trackedWatch{changes, ended}, nil
		},
	}
}

type trackedWatch struct {
	watch.Interface
	ended func()
}

func (w trackedWatch) Stop() {
	w.ended()
	w.Interface.Stop()
}
