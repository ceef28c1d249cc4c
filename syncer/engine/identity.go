package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// ErrReplaced is wrapped by the Health of a tenant whose API server is not the cluster that was synced, as when its etcd
// has come up empty. Every copy would look like an orphan.
var ErrReplaced = errors.New("the API server holds another cluster's data, or none")

// ErrWentBack is wrapped by the Health of a session that has ended because its tenant has lost writes, as when a
// snapshot has been put back by hand.
var ErrWentBack = errors.New("the API server holds older data than it did")

// Revision returns the latest that the tenant is known to have reached.
func (t *Session) Revision() int64 { return t.revision.Load() }

// DataRevision returns a revision from which on the tenant has had all its present claims and namespaces.
func (t *Session) DataRevision() int64 { return t.stocked.Load() }

func (t *Session) noteRevision(of resource, old, now client.Object) {
	revision := int64(version(either(old, now)))
	// Events may be kept in an etcd of their own.
	if of.kind != Events.Kind {
		raise(&t.revision, revision)
	}
	if now != nil && (old == nil || old.GetUID() != now.GetUID()) && (of.kind == Namespaces.Kind || of.kind == "PersistentVolumeClaim") {
		raise(&t.stocked, revision)
	}
}

func raise(mark *atomic.Int64, to int64) {
	for known := mark.Load(); to > known && !mark.CompareAndSwap(known, to); {
		known = mark.Load()
	}
}

// SeenIdentity returns the identity of the cluster that last answered. A session whose Settings have none does no more
// than find it out.
func (t *Session) SeenIdentity() types.UID {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.seen
}

// Verify asks the tenant whether it is still the cluster that was synced, with all that it had.
func (t *Session) Verify(ctx context.Context) error {
	known := t.revision.Load()
	identity, revision, err := t.ask(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	t.mu.Lock()
	t.seen = identity
	t.mu.Unlock()
	switch {
	case t.Identity == "":
		return ErrStarting
	case t.Identity != identity:
		return ErrReplaced
	case revision < known:
		// The revision will catch up, and so cannot be asked again.
		t.end(ErrWentBack)
		return ErrWentBack
	}
	raise(&t.revision, revision)
	return nil
}

// ask reads a namespace that cannot be deleted, and whose UID a restored snapshot keeps.
func (t *Session) ask(ctx context.Context) (identity types.UID, revision int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	api, err := t.Tenant.restClient(corev1.SchemeGroupVersion, false)
	if err != nil {
		return "", 0, err
	}
	var found corev1.NamespaceList
	err = api.Get().Resource(Namespaces.Resource).Param("fieldSelector", "metadata.name="+metav1.NamespaceSystem).MaxRetries(0).Do(ctx).Into(&found)
	if err != nil || len(found.Items) != 1 {
		return "", 0, cmp.Or(err, errors.New("it has no namespace kube-system"))
	}
	revision, err = strconv.ParseInt(found.ResourceVersion, 10, 64)
	return found.Items[0].UID, revision, err
}

// VerifyRemoval is Verify, and also makes sure that the tenant has not been restored since the session began. Call it
// before destroying data, after the read that found the original gone.
func (t *Session) VerifyRemoval(ctx context.Context) error {
	t = t.home
	if err := t.Verify(ctx); err != nil || t.Source.Name == "" {
		return err
	}
	api, err := t.Super.restClient(corev1.SchemeGroupVersion, false)
	var source corev1.Secret
	if err == nil {
		err = api.Get().Namespace(t.Source.Namespace).Resource("secrets").Name(t.Source.Name).Do(ctx).Into(&source)
	}
	if err == nil && source.Annotations[keys.Restore] != t.Restore {
		return fmt.Errorf("%w for the session that follows a restore", ErrWait)
	}
	return err
}
