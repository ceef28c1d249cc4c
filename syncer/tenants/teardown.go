package tenants

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
)

// A teardown is polled often at first, and seldom when it is stuck.
const (
	minTeardownPoll = 250 * time.Millisecond
	maxTeardownPoll = 2 * time.Second
)

// tearingDown reports whether a tenant's teardown is to begin, which it does along with its control plane's. The
// Cluster's deletion is not enough, as a lifecycle hook may hold that up to work in the tenant. The Cluster may be nil.
func tearingDown(nc *infrav1.NestedCluster, cluster *clusterv1.Cluster) bool {
	return retained.Ending(nc, cluster) ||
		retained.Uses(cluster, nc) && cluster.DeletionTimestamp != nil && metav1.HasAnnotation(nc.ObjectMeta, keys.TearingDown)
}

// teardown deletes a tenant's super namespaces, and with them all that it had. It never needs the tenant, whose control
// plane may be gone. A NestedCluster that does not hold its id has nothing of its own. The Cluster may be nil.
func (r *Registry) teardown(ctx context.Context, nc *infrav1.NestedCluster, cluster *clusterv1.Cluster, duplicate bool) (ctrl.Result, error) {
	if !controllerutil.ContainsFinalizer(nc, keys.SyncerFinalizer) {
		return ctrl.Result{}, nil
	}
	if annotations.HasPaused(nc) || cluster != nil && annotations.IsPaused(cluster, nc) {
		return ctrl.Result{}, nil
	}
	undecided := !duplicate && !nc.HoldsID() && nc.Status.TenantIDClaim.Phase == ""
	if undecided || controllerutil.ContainsFinalizer(nc, keys.RetentionFinalizer) {
		return ctrl.Result{}, r.report(ctx, nc, nil, infrav1.DeletingReason, "Waiting for the manager to record what is kept", nc.Status.Usage)
	}
	if !duplicate && nc.HoldsID() {
		if result, err := r.clear(ctx, nc); err != nil || !result.IsZero() {
			return result, err
		}
	}
	if nc.DeletionTimestamp == nil {
		return ctrl.Result{}, r.report(ctx, nc, nil, infrav1.DeletingReason, "Waiting for the control plane to go", nc.Status.Usage)
	}
	changed := nc.DeepCopy()
	controllerutil.RemoveFinalizer(changed, keys.SyncerFinalizer)
	return ctrl.Result{}, client.IgnoreNotFound(r.Patch(ctx, changed, lockedPatch(nc)))
}

// clear begins with the targets, as the home cluster has the record of which of them to wait for.
func (r *Registry) clear(ctx context.Context, nc *infrav1.NestedCluster) (ctrl.Result, error) {
	wait := func(period time.Duration, message string) (ctrl.Result, error) {
		return ctrl.Result{RequeueAfter: period}, r.report(ctx, nc, nil, infrav1.DeletingReason, message, nc.Status.Usage)
	}
	clusters, silentTarget, err := r.targets(ctx, mapping.Tenant{Name: nc.Name, ID: nc.Spec.TenantID})
	if err != nil {
		return ctrl.Result{}, err
	}
	if silentTarget == "" {
		clusters = append(clusters, r.home())
	}
	var left []corev1.Namespace
	for _, p := range clusters {
		if metav1.HasAnnotation(nc.ObjectMeta, keys.RetainVolumes) {
			// A volume's change is no event of the NestedCluster's, so a conflict is retried here.
			if err := p.retainVolumes(ctx, nc); apierrors.IsConflict(err) {
				return ctrl.Result{RequeueAfter: minTeardownPoll}, nil
			} else if err != nil {
				return ctrl.Result{}, errors.Join(err, r.report(ctx, nc, nil, infrav1.DeletingReason, "Retaining the volumes: "+err.Error(), nc.Status.Usage))
			}
		}
		namespaces, err := p.deleteNamespaces(ctx, nc.Spec.TenantID)
		if err != nil {
			return ctrl.Result{}, err
		}
		// This only saves time, so a failure must not hold up the other clusters.
		if err := p.hasten(ctx, nc.Spec.TenantID, namespaces); err != nil {
			ctrl.LoggerFrom(ctx).V(2).Info("Leaving the pods to the namespace controller", "reason", err.Error())
		}
		left = append(left, namespaces...)
	}
	switch {
	case silentTarget != "":
		return wait(silentTargetPoll, fmt.Sprintf("Waiting for the target %q, which does not answer. Deleting the Target gives up what is there", silentTarget))
	case len(left) > 0:
		return wait(teardownPoll(left[0].DeletionTimestamp, r.Clock.Now()), waitingFor(left))
	}
	return ctrl.Result{}, nil
}

// teardownPoll returns how soon to look again at a namespace that was deleted at some time, or with nil just now.
func teardownPoll(deletedAt *metav1.Time, now time.Time) time.Duration {
	if deletedAt == nil {
		return minTeardownPoll
	}
	return min(max(now.Sub(deletedAt.Time)/25, minTeardownPoll), maxTeardownPoll)
}

// retainVolumes has each volume outlast its claim, and notes whose it was.
func (p superCluster) retainVolumes(ctx context.Context, nc *infrav1.NestedCluster) error {
	ofTenant, owner := client.MatchingLabels{keys.Tenant: nc.Spec.TenantID}, labels.Set{keys.RetainedFor: nc.Spec.TenantID, keys.RetainedIn: nc.Namespace}
	var claims corev1.PersistentVolumeClaimList
	if err := p.List(ctx, &claims, ofTenant); err != nil {
		return err
	}
	for _, claim := range claims.Items {
		volume := &corev1.PersistentVolume{}
		if claim.Spec.VolumeName == "" {
			continue
		}
		if err := p.Get(ctx, client.ObjectKey{Name: claim.Spec.VolumeName}, volume); client.IgnoreNotFound(err) != nil {
			return err
		}
		if ref := volume.Spec.ClaimRef; ref == nil || ref.UID != claim.UID {
			continue
		}
		marks, notes := owner, labels.Set{keys.Namespace: claim.Annotations[keys.Namespace], keys.Name: claim.Name}
		if metav1.HasLabel(claim.ObjectMeta, keys.SetAside) {
			marks, notes = labels.Merge(marks, labels.Set(ofTenant)), labels.Merge(notes, asRetainedByTenant(volume, &claim))
		}
		if err := retained.Keep(ctx, p, volume, marks, notes); err != nil {
			return err
		}
	}
	// Those that the tenant has retained itself may have no claim.
	var volumes corev1.PersistentVolumeList
	if err := p.List(ctx, &volumes, ofTenant); err != nil {
		return err
	}
	for _, volume := range volumes.Items {
		if volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain {
			continue
		}
		if err := retained.Keep(ctx, p, &volume, owner, nil); err != nil {
			return err
		}
	}
	return nil
}

// asRetainedByTenant returns the annotations with which a volume comes back Released, for the tenant to bind or delete.
// One that was set aside has no claim in the tenant that would ask for it.
func asRetainedByTenant(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) labels.Set {
	notes := labels.Set{
		keys.LastClaim: path.Join(claim.Annotations[keys.Namespace], claim.Name), keys.ReclaimPolicy: string(corev1.PersistentVolumeReclaimRetain),
	}
	if was := retained.Returned(volume).Spec.PersistentVolumeReclaimPolicy; was != corev1.PersistentVolumeReclaimRetain {
		notes[keys.SuperReclaimPolicy] = string(was)
	}
	return notes
}

// deleteNamespaces returns the namespaces that still exist.
func (p superCluster) deleteNamespaces(ctx context.Context, id string) ([]corev1.Namespace, error) {
	var namespaces corev1.NamespaceList
	if err := p.List(ctx, &namespaces, client.MatchingLabels{keys.Tenant: id}); err != nil {
		return nil, err
	}
	for _, namespace := range namespaces.Items {
		if namespace.DeletionTimestamp != nil {
			continue
		}
		if err := p.Delete(ctx, &namespace, client.Preconditions{UID: &namespace.UID}); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	return namespaces.Items, nil
}

func waitingFor(left []corev1.Namespace) string {
	message := fmt.Sprintf("Waiting for %d super namespaces to go, such as %s", len(left), left[0].Name)
	if len(left) == 1 {
		message = fmt.Sprintf("Waiting for the super namespace %s to go", left[0].Name)
	}
	for _, c := range left[0].Status.Conditions {
		if c.Status == corev1.ConditionTrue {
			return message + ": " + c.Message
		}
	}
	return message
}
