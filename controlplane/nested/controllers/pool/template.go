package pool

import (
	"cmp"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// suffixLength makes a member's name unlikely to be that of any tenant, live or deleted, that the namespace has had.
const suffixLength = 8

// template builds the control planes of one pool.
type template struct {
	v1alpha1.TenantTemplateSpec
	pool *v1alpha1.TenantPool
	hash string
}

func templateOf(pool *v1alpha1.TenantPool) (template, error) {
	hash, err := ssa.Hash(pool.Spec.Template)
	return template{TenantTemplateSpec: pool.Spec.Template.Spec, pool: pool, hash: hash}, err
}

// memberName returns the same name for the same seed.
func memberName(pool, seed string) string { return pool + "-" + mapping.Digest(seed)[:suffixLength] }

// memberLabels returns the labels of a member's objects, given those of its pool or its control plane.
func memberLabels(pool string, from map[string]string) map[string]string {
	labels := map[string]string{keys.Pool: pool}
	if filter, ok := from[clusterv1.WatchLabel]; ok {
		labels[clusterv1.WatchLabel] = filter
	}
	return labels
}

// unclaimed returns the control plane of a new member. It does not expire, sleep or get backed up until it is claimed.
func (t template) unclaimed(name string) *v1alpha1.NestedControlPlane {
	cp := &v1alpha1.NestedControlPlane{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: t.pool.Namespace, Name: name, Labels: memberLabels(t.pool.Name, t.pool.Labels),
			Annotations: map[string]string{keys.Unclaimed: t.pool.Namespace + "/" + name, keys.TemplateHash: t.hash},
		},
		Spec: v1alpha1.NestedControlPlaneSpec{Version: t.Version, Replicas: t.Replicas, Settings: t.Settings},
	}
	cp.Spec.Lifetime, cp.Spec.Backup = v1alpha1.Lifetime{}, nil
	if t.Sleep != nil {
		// Adding spec.sleep at the claim would restart the API server. A new idle time does not, and counts from its change.
		cp.Spec.Sleep = t.Sleep.DeepCopy()
		cp.Spec.Sleep.AfterIdleSeconds = math.MaxInt32
	}
	return cp.DeepCopy()
}

// claimed returns an unclaimed control plane as it is once the claim has it. No change restarts a pod.
func (t template) claimed(unclaimed *v1alpha1.NestedControlPlane, claim *v1alpha1.TenantClaim, now time.Time) *v1alpha1.NestedControlPlane {
	cp := unclaimed.DeepCopy()
	delete(cp.Annotations, keys.Unclaimed)
	delete(cp.Annotations, keys.TemplateHash)
	cp.Labels[keys.Claim] = claim.Name
	cp.Annotations[keys.ClaimUID], cp.Annotations[keys.ClaimedAt] = string(claim.UID), now.UTC().Format(time.RFC3339)
	cp.Spec.Lifetime, cp.Spec.Sleep, cp.Spec.Backup = t.Lifetime, t.Sleep.DeepCopy(), t.Backup.DeepCopy()
	cp.Spec.Lifetime.TTLSeconds = cmp.Or(claim.Spec.TTLSeconds, t.Lifetime.TTLSeconds)
	return cp
}
