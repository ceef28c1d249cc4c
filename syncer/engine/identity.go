package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/cache"
)

// probeTimeout bounds the request that verifies a tenant.
const probeTimeout = 10 * time.Second

// Errors that [Status.Health] wraps.
var (
	// ErrReplaced says that the API server is not the cluster that was synced, as when its etcd has come up empty. Every
	// copy would look like an orphan.
	ErrReplaced = errors.New("the API server holds another cluster's data, or none")
	// ErrWentBack says that the tenant has lost writes, as when a snapshot has been put back by hand.
	ErrWentBack = errors.New("the API server holds older data than it did")
)

// identity checks that a tenant's API server is still the cluster that was synced, and has lost no writes.
type identity struct {
	core     rest.Interface
	expected types.UID
	// fail stops the tenant's work for good.
	fail func(error)

	// seen is the identity of the cluster that last answered.
	seen atomic.Pointer[types.UID]
	// revision is the latest that the tenant is known to have reached, and dataRevision that at which its newest object of
	// a resource that holds data was first seen.
	revision, dataRevision atomic.Int64
}

func newIdentity(core rest.Interface, expected types.UID, revision int64, fail func(error)) *identity {
	i := &identity{core: core, expected: expected, fail: fail}
	i.revision.Store(revision)
	return i
}

// observe notes the revision of a change in one of the tenant's caches.
func (i *identity) observe(r *resource, old, now client.Object) {
	revision := int64(cache.Version(cache.Last(old, now)))
	if !r.ephemeral {
		advance(&i.revision, revision)
	}
	if r.holdsData && now != nil && (old == nil || old.GetUID() != now.GetUID()) {
		advance(&i.dataRevision, revision)
	}
}

// verify asks the API server, and returns nil if it is the expected cluster with all the writes that it had.
func (i *identity) verify(ctx context.Context) error {
	known := i.revision.Load()
	uid, revision, err := i.fetch(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	i.seen.Store(&uid)
	switch {
	case i.expected == "":
		return ErrStarting
	case i.expected != uid:
		return ErrReplaced
	case revision < known:
		// The revision will catch up, so a later check would not see the loss.
		i.fail(ErrWentBack)
		return ErrWentBack
	}
	advance(&i.revision, revision)
	return nil
}

// fetch reads kube-system: that namespace cannot be deleted, and a restored snapshot keeps its UID.
func (i *identity) fetch(ctx context.Context) (uid types.UID, revision int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var found corev1.NamespaceList
	err = i.core.Get().Resource(Namespaces.Resource).Param("fieldSelector", "metadata.name="+metav1.NamespaceSystem).MaxRetries(0).Do(ctx).Into(&found)
	if err != nil || len(found.Items) != 1 {
		return "", 0, cmp.Or(err, errors.New("it has no namespace kube-system"))
	}
	revision, err = strconv.ParseInt(found.ResourceVersion, 10, 64)
	return found.Items[0].UID, revision, err
}

// advance raises a revision, and never lowers it.
func advance(revision *atomic.Int64, to int64) {
	for known := revision.Load(); to > known && !revision.CompareAndSwap(known, to); {
		known = revision.Load()
	}
}
