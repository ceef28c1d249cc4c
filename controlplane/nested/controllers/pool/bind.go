package pool

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// bind gives a claim its tenant, and records that in spec.clusterName.
func (r *ClaimReconciler) bind(ctx context.Context, claim *v1alpha1.TenantClaim) (*member, error) {
	m, err := r.takeAny(ctx, claim)
	if err != nil {
		return nil, err
	}
	// An interrupted cold start may have left objects out. A tenant that has been deleted since is not made again.
	if !m.ending() {
		if err := (memberWriter{r.Base}).complete(ctx, m, claim.Spec.Profile); err != nil {
			return nil, err
		}
	}
	before := claim.DeepCopy()
	claim.Spec.ClusterName = m.cp.Name
	return m, ssa.Patch(ctx, r.Client, before, claim)
}

// takeAny returns the member that the claim has taken already, or else takes a ready one, or else starts a new one.
func (r *ClaimReconciler) takeAny(ctx context.Context, claim *v1alpha1.TenantClaim) (*member, error) {
	var names []string
	if reserved := claim.Status.Reserved; reserved != "" {
		// This holds even if the pool has changed or gone since.
		if m, err := r.readLive(ctx, claim, reserved); err != nil || m.takenBy(claim) {
			return m, err
		}
		names = []string{reserved}
	}
	if err := r.checkName(ctx, claim); err != nil {
		return nil, err
	}
	t, err := r.templateFor(ctx, claim)
	if err != nil {
		return nil, err
	}
	members, err := listUnclaimed(ctx, r.Client, client.ObjectKeyFromObject(t.pool))
	if err != nil {
		return nil, err
	}
	members = slices.DeleteFunc(members, func(m *member) bool { return !m.claimable(t) })
	// Claims that come at once then seldom reach for the same member.
	for _, i := range rand.Perm(len(members)) {
		names = append(names, members[i].cp.Name)
	}
	for _, name := range append(names, coldStartName(claim)) {
		if err := r.reserve(ctx, claim, name); err != nil {
			return nil, err
		}
		var m *member
		err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
			m, err = r.take(ctx, claim, name, t)
			return err
		})
		if m != nil || err != nil {
			return m, err
		}
	}
	return nil, fmt.Errorf("the name %s is taken: create the claim again", coldStartName(claim))
}

// coldStartName is the name of the tenant that is made for a claim if its pool has none ready. It is the same on every try.
func coldStartName(claim *v1alpha1.TenantClaim) string {
	return memberName(claim.Spec.Pool, string(claim.UID))
}

// take makes the reserved member the claim's. It returns nil only if that member can never become the claim's.
func (r *ClaimReconciler) take(ctx context.Context, claim *v1alpha1.TenantClaim, name string, t template) (*member, error) {
	m, err := r.readLive(ctx, claim, name)
	switch w := (memberWriter{r.Base}); {
	case err != nil || m.takenBy(claim):
		return m, err
	case name == coldStartName(claim) && !exists(&m.cp) && !m.nameTaken:
		return w.create(ctx, t.claimed(t.unclaimed(name), claim, r.Clock.Now()), t.Profile)
	case !m.available():
		return nil, nil
	case !m.claimable(t):
		// The write of an earlier try may still be on its way.
		return nil, w.markDiscarded(ctx, m)
	}
	before := m.cp.DeepCopy()
	m.cp = *t.claimed(before, claim, r.Clock.Now())
	return m, ssa.Patch(ctx, r.Client, before, &m.cp)
}

func (r *ClaimReconciler) reserve(ctx context.Context, claim *v1alpha1.TenantClaim, name string) error {
	before := claim.DeepCopy()
	claim.Status.Reserved = name
	return ssa.PatchStatus(ctx, r.Client, before, claim)
}

// checkName holds back a claim that has a Cluster's name. An admission policy refuses a Cluster that has a claim's.
func (r *ClaimReconciler) checkName(ctx context.Context, claim *v1alpha1.TenantClaim) error {
	if err := r.Live.Get(ctx, client.ObjectKeyFromObject(claim), &clusterv1.Cluster{}); err != nil {
		return client.IgnoreNotFound(err)
	}
	return health.Wait(v1alpha1.NameTakenReason, "A Cluster has the name "+claim.Name)
}

// templateFor returns the template of the claim's pool, as it is at this moment, if the claim fits it.
func (r *ClaimReconciler) templateFor(ctx context.Context, claim *v1alpha1.TenantClaim) (template, error) {
	pool := &v1alpha1.TenantPool{}
	err := r.Live.Get(ctx, client.ObjectKey{Namespace: claim.Namespace, Name: claim.Spec.Pool}, pool)
	switch {
	case apierrors.IsNotFound(err), err == nil && (deleting(pool) || !r.Scope.Has(pool)):
		return template{}, health.Wait(v1alpha1.PoolNotFoundReason, "This namespace has no TenantPool "+claim.Spec.Pool)
	case err != nil:
		return template{}, err
	}
	if err := pool.CheckClaim(claim); err != nil {
		return template{}, health.Wait(v1alpha1.ClaimRefusedReason, err.Error())
	}
	return templateOf(pool)
}
