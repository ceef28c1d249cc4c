package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// watchTimeout is the least time for which a watch is asked to last. The most is twice that.
	watchTimeout = 5 * time.Minute
	// A watch that ends before shortestWatch, and with no event, has failed.
	shortestWatch = time.Second
	// backoffReset is how often the backoff starts again from its first delay.
	backoffReset = 2 * time.Minute
)

var backoff = wait.Backoff{Duration: 800 * time.Millisecond, Cap: 30 * time.Second, Steps: math.MaxInt32, Factor: 2, Jitter: 1}

// Guard checks the lists and watches of a server that is not trusted. It gets one call at a time.
type Guard interface {
	// List gets one page from fetch.
	List(ctx context.Context, o metav1.ListOptions, fetch toolscache.ListWithContextFunc) (runtime.Object, error)
	// Watch gets the body of a watch from open.
	Watch(ctx context.Context, open func(context.Context) (io.ReadCloser, error)) (io.ReadCloser, error)
}

// follower keeps a cache that has a Guard up to date. It does a reflector's job in one goroutine, where a reflector has
// three with deep stacks, which every watch of every tenant would multiply. It streams no list, because a Guard could
// not see where that ends.
type follower struct {
	*feed
	itemType reflect.Type
	// version is where the next watch starts. It is empty while a new list is needed.
	version string
}

// run returns when ctx ends.
func (f *follower) run(ctx context.Context) {
	defer close(f.stopped)
	delay := backoff.DelayWithReset(f.client.clock, backoffReset)
	for ctx.Err() == nil {
		err := f.follow(ctx)
		if f.HasSynced() {
			f.lag.interrupt()
		}
		if err != nil && ctx.Err() == nil {
			f.recoverFrom(ctx, err, delay())
		}
	}
}

// recoverFrom waits before the next try, which begins with a list unless the server was only down or busy.
func (f *follower) recoverFrom(ctx context.Context, err error, delay time.Duration) {
	resumable := f.version != "" && (utilnet.IsConnectionRefused(err) || apierrors.IsTooManyRequests(err))
	if resumable || apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		klog.FromContext(ctx).V(4).Info("Watch closed", "cache", f.String(), "reason", err.Error())
	} else {
		klog.FromContext(ctx).Error(err, "Failed to watch", "cache", f.String())
	}
	if !resumable {
		f.version = ""
	}
	select {
	case <-ctx.Done():
	case <-f.client.clock.After(delay):
	}
}

// follow applies the events of one watch. It returns nil if the next watch can go on from there at once.
func (f *follower) follow(ctx context.Context) error {
	var events *eventStream
	opened := make(chan error)
	// A request needs a deep stack, which the goroutine that waits for events would keep.
	go func() {
		var err error
		events, err = f.open(ctx)
		opened <- err
	}()
	if err := <-opened; err != nil {
		return err
	}
	defer events.close()
	for received := false; ctx.Err() == nil; received = true {
		err := events.wait()
		if err == nil {
			err = f.applyNext(events)
		}
		if err != nil {
			return watchFailure(err, received || f.client.clock.Since(events.began) >= shortestWatch)
		}
	}
	return nil
}

// watchFailure returns nil for a watch that had worked until its connection closed.
func watchFailure(err error, worked bool) error {
	closed := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err)
	// The words of an error event may well look like those of a closed connection.
	if _, sent := errors.AsType[*apierrors.StatusError](err); closed && worked && !sent {
		return nil
	}
	return err
}

// open starts a watch, after a list if that is needed.
func (f *follower) open(ctx context.Context) (*eventStream, error) {
	if f.version == "" {
		if err := f.list(ctx); err != nil {
			return nil, fmt.Errorf("listing: %w", err)
		}
	}
	o := metav1.ListOptions{
		Watch: true, ResourceVersion: f.version, LabelSelector: f.options.LabelSelector, AllowWatchBookmarks: true,
		TimeoutSeconds: new(int64((watchTimeout + rand.N(watchTimeout)).Seconds())),
	}
	began := f.client.clock.Now()
	f.lag.begin()
	body, err := f.options.Guard.Watch(ctx, f.api.Get().Resource(f.typ.Resource).SpecificallyVersionedParams(&o, metav1.ParameterCodec, metav1.SchemeGroupVersion).Stream)
	if err != nil {
		return nil, err
	}
	f.lag.end()
	return newEventStream(body, runtime.NewClientNegotiator(f.client.serializer(f.typ), f.typ.GroupVersion()), began), nil
}

// list names no resource version, so the server answers with its latest state.
func (f *follower) list(ctx context.Context) error {
	pages := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		return f.options.Guard.List(ctx, o, f.listWatch().ListWithContext)
	})
	list, _, err := pages.ListWithAlloc(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	about, err := meta.ListAccessor(list)
	if err != nil {
		return err
	}
	var items []any
	err = meta.EachListItemWithAlloc(list, func(item runtime.Object) error {
		items = append(items, item)
		return nil
	})
	if err != nil {
		return err
	}
	f.version = about.GetResourceVersion()
	return f.Replace(items, f.version)
}

func (f *follower) applyNext(events *eventStream) error {
	change, item, err := events.next()
	if err != nil {
		return err
	}
	if change == watch.Error {
		return apierrors.FromObject(item)
	}
	obj, ok := item.(client.Object)
	if !ok || reflect.TypeOf(obj) != f.itemType || f.typ.Custom && obj.GetObjectKind().GroupVersionKind() != f.typ.GroupVersion().WithKind(f.typ.Kind) {
		return fmt.Errorf("the watch reports a %T that is no %s", item, f.typ.Kind)
	}
	f.version = obj.GetResourceVersion()
	switch change {
	case watch.Bookmark:
		return nil
	case watch.Deleted:
		return f.Delete(obj)
	}
	return f.Update(obj)
}
