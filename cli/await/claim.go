package await

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/message"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

// refusals are the reasons for which a claim gets no tenant until someone acts.
var refusals = []string{controlplanev1.PoolNotFoundReason, controlplanev1.NameTakenReason, controlplanev1.ClaimRefusedReason}

// ClaimBound returns a claim once it has its tenant, and its status says whether that is ready. It watches from the version
// that it is given, because a claim takes less time than a poll.
func (w Waiter) ClaimBound(ctx context.Context, super client.WithWatch, claim *controlplanev1.TenantClaim) (*controlplanev1.TenantClaim, error) {
	ctx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	last := claim
	bound := func(event watch.Event) (bool, error) {
		current, ok := event.Object.(*controlplanev1.TenantClaim)
		if !ok {
			return false, apierrors.FromObject(event.Object)
		}
		last = current
		switch reason, _ := tenant.ClaimStatus(current); {
		case event.Type == watch.Deleted || current.DeletionTimestamp != nil:
			return false, ErrGone
		case slices.Contains(refusals, reason):
			return false, fmt.Errorf("%w, and stays until 'kubectl nested delete %s -n %s'", ErrFailed, claim.Name, claim.Namespace)
		default:
			return current.Bound() && (reason == controlplanev1.ReadyCondition || reason == controlplanev1.TenantNotReadyReason), nil
		}
	}
	done, err := bound(watch.Event{Object: claim})
	if !done && err == nil {
		_, err = watchtools.Until(ctx, claim.ResourceVersion, claimWatcher(super, claim), bound)
	}
	if err == nil {
		return last, nil
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return nil, fmt.Errorf("waiting for the TenantClaim %q to get a tenant: %w: %s", claim.Name, err, message.Join(tenant.ClaimStatus(last)))
}

func claimWatcher(super client.WithWatch, claim *controlplanev1.TenantClaim) toolscache.Watcher {
	return &toolscache.ListWatch{WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		return super.Watch(ctx, &controlplanev1.TenantClaimList{},
			client.InNamespace(claim.Namespace), client.MatchingFields{"metadata.name": claim.Name}, &client.ListOptions{Raw: &options})
	}}
}
