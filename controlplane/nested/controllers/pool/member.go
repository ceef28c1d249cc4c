package pool

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/readiness"
)

// member is a tenant that a pool has made, claimed or not. Its three objects have one name. One that does not exist has
// its zero value, and so has one without the pool label, which the controllers must never touch.
type member struct {
	cp      v1alpha1.NestedControlPlane
	nested  infrav1.NestedCluster
	cluster clusterv1.Cluster
	// nameTaken is true if an object without the pool label has the member's name.
	nameTaken bool
}

func readMember(ctx context.Context, from client.Reader, key client.ObjectKey) (*member, error) {
	m := &member{}
	return m, errors.Join(readPart(ctx, from, key, m, &m.cp), m.readClusters(ctx, from, key))
}

func (m *member) readClusters(ctx context.Context, from client.Reader, key client.ObjectKey) error {
	return errors.Join(readPart(ctx, from, key, m, &m.nested), readPart(ctx, from, key, m, &m.cluster))
}

func readPart[T any, P interface {
	*T
	client.Object
}](ctx context.Context, from client.Reader, key client.ObjectKey, m *member, part P) error {
	if err := from.Get(ctx, key, part); err != nil {
		return client.IgnoreNotFound(err)
	}
	if part.GetLabels()[keys.Pool] == "" {
		*part, m.nameTaken = *new(T), true
	}
	return nil
}

// listUnclaimed returns a pool's unclaimed members, including the discarded ones.
func listUnclaimed(ctx context.Context, from client.Reader, pool client.ObjectKey) ([]*member, error) {
	var list v1alpha1.NestedControlPlaneList
	if err := from.List(ctx, &list, client.InNamespace(pool.Namespace), client.MatchingLabels{keys.Pool: pool.Name}); err != nil {
		return nil, err
	}
	var members []*member
	for i := range list.Items {
		if !list.Items[i].Unclaimed() {
			continue
		}
		m := &member{cp: list.Items[i]}
		if err := m.readClusters(ctx, from, client.ObjectKeyFromObject(&m.cp)); err != nil {
			return nil, err
		}
		members = append(members, m)
	}
	return members, nil
}

func exists(obj client.Object) bool { return obj.GetUID() != "" }

func deleting(obj client.Object) bool { return obj.GetDeletionTimestamp() != nil }

func (m *member) parts() []client.Object { return []client.Object{&m.cp, &m.nested, &m.cluster} }

func (m *member) whole() bool { return exists(&m.cp) && exists(&m.nested) && exists(&m.cluster) }

func (m *member) ready() bool { return m.whole() && readiness.Ready(&m.cluster, &m.nested, &m.cp) }

func (m *member) paused() bool { return annotations.IsPaused(&m.cluster, &m.cp) }

// available reports whether the member is neither claimed nor discarded.
func (m *member) available() bool {
	return m.cp.Unclaimed() && !metav1.HasAnnotation(m.cp.ObjectMeta, keys.Discarded)
}

// ending reports whether someone has begun to delete the member.
func (m *member) ending() bool {
	hadCluster := !exists(&m.cluster) && len(m.cp.OwnerReferences) > 0
	return hadCluster || slices.ContainsFunc(m.parts(), deleting)
}

// current reports whether the member was made from the template as it is now. The profile is compared as well, because a
// claimer's right to use it has been checked.
func (m *member) current(t template) bool {
	return m.cp.Annotations[keys.TemplateHash] == t.hash && (!exists(&m.nested) || m.nested.Spec.Profile == t.Profile)
}

// claimable reports whether a claim may take the member now.
func (m *member) claimable(t template) bool {
	stopping := m.paused() || metav1.HasAnnotation(m.cp.ObjectMeta, keys.Asleep)
	return m.available() && m.current(t) && m.ready() && !m.ending() && !stopping
}

// takenBy reports whether this very claim, and not an earlier one of its name, took the member from the pool.
func (m *member) takenBy(claim *v1alpha1.TenantClaim) bool {
	return m.cp.Annotations[keys.ClaimUID] == string(claim.UID)
}

// foreignTo reports whether what exists of the member is not the tenant of a claim of that name.
func (m *member) foreignTo(claim *v1alpha1.TenantClaim) bool {
	return m.nameTaken || (exists(&m.cp) && m.cp.Labels[keys.Claim] != claim.Name)
}

// lastTransition returns when the member was created, or last became ready or unready.
func (m *member) lastTransition() time.Time {
	last := m.cp.CreationTimestamp
	for _, c := range []*metav1.Condition{
		conditions.Get(&m.cp, v1alpha1.AvailableCondition), conditions.Get(&m.nested, infrav1.ReadyCondition),
		conditions.Get(&m.cluster, clusterv1.AvailableCondition),
	} {
		if c != nil {
			last = reconciler.Latest(last, c.LastTransitionTime)
		}
	}
	return last.Time
}

// whyNotReady names the member, with the cause that its objects report.
func (m *member) whyNotReady() string {
	text := "The Cluster " + m.cp.Name + " is not ready"
	for _, reported := range [][]metav1.Condition{m.cp.Status.Conditions, m.nested.Status.Conditions} {
		if c := meta.FindStatusCondition(reported, v1alpha1.ReadyCondition); c != nil && c.Status != metav1.ConditionTrue {
			return health.Clip(text + ": " + c.Reason + ": " + c.Message)
		}
	}
	return text
}
