package engine

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/quota"
)

// The bounds of a failed key's backoff.
const (
	firstRetry   = 25 * time.Millisecond
	slowestRetry = time.Minute
)

// failures tracks the keys of a session whose last reconcile failed.
type failures struct {
	clock   clock.PassiveClock
	backoff workqueue.TypedRateLimiter[Key]

	mu sync.Mutex
	// since has, for each key, when its present run of failures began.
	since map[Key]time.Time
	// waiting holds the keys that returned ErrWait, and overQuota those that did not fit the quota.
	waiting   sets.Set[Key]
	overQuota map[Key]quota.Exceeded
}

func newFailures(clock clock.PassiveClock) *failures {
	return &failures{
		clock: clock, backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[Key](firstRetry, slowestRetry),
		since: map[Key]time.Time{}, waiting: sets.New[Key](), overQuota: map[Key]quota.Exceeded{},
	}
}

// record notes the result of a reconcile. It returns how long the key has been failing, and whether the reason why the
// session waits for quota may have changed.
func (f *failures) record(key Key, err error) (failingFor time.Duration, quotaChanged bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	quotaChanged = f.recordQuota(key, err)
	if errors.Is(err, ErrWait) {
		f.waiting.Insert(key)
	} else {
		f.waiting.Delete(key)
	}
	if err == nil {
		delete(f.since, key)
		f.backoff.Forget(key)
		return 0, quotaChanged
	}
	if _, failing := f.since[key]; !failing {
		f.since[key] = f.clock.Now()
	}
	return f.clock.Since(f.since[key]), quotaChanged
}

func (f *failures) recordQuota(key Key, err error) (changed bool) {
	before, waited := f.overQuota[key]
	refusal, exceeded := errors.AsType[quota.Exceeded](err)
	if !exceeded {
		delete(f.overQuota, key)
		return waited && len(f.overQuota) == 0
	}
	first := len(f.overQuota) == 0
	f.overQuota[key] = refusal
	return first || waited && before != refusal
}

func (f *failures) keys() []Key {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Keys(f.since))
}

func (f *failures) waitingIn(namespace string) []Key {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(f.waiting.UnsortedList(), func(key Key) bool { return key.Namespace != namespace })
}

// overQuotaKeys returns at most limit of the keys that wait for quota.
func (f *failures) overQuotaKeys(limit int) (some []Key) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for key := range f.overQuota {
		if len(some) == limit {
			break
		}
		some = append(some, key)
	}
	return some
}

func (f *failures) quotaRefusals() []quota.Exceeded {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Values(f.overQuota))
}
