package tenants

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

const teardownPoll = 2 * time.Second

// teardown deletes a tenant's super namespaces, and with them all that it had. It never needs the tenant, whose control
// plane is gone by now. A duplicate has nothing of its own.
func (r *Registry) teardown(ctx context.Context, nc *infrav1.NestedCluster, duplicate bool) (ctrl.Result, error) {
	if !controllerutil.ContainsFinalizer(nc, keys.SyncerFinalizer) {
		return ctrl.Result{}, nil
	}
	cluster, err := util.GetOwnerCluster(ctx, r, nc.ObjectMeta)
	if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	if annotations.HasPaused(nc) || cluster != nil && annotations.IsPaused(cluster, nc) {
		return ctrl.Result{}, nil
	}
	if !duplicate {
		if result, err := r.clear(ctx, nc); err != nil || !result.IsZero() {
			return result, err
		}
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
	places, away, err := r.targets(ctx, mapping.Tenant{Name: nc.Name, ID: nc.Spec.TenantID})
	if err != nil {
		return ctrl.Result{}, err
	}
	if away == "" {
		places = append(places, r.home())
	}
	var left []corev1.Namespace
	for _, p := range places {
		if metav1.HasAnnotation(nc.ObjectMeta, keys.RetainVolumes) {
			if err := p.retainVolumes(ctx, nc.Spec.TenantID); err != nil {
				return ctrl.Result{}, errors.Join(err, r.report(ctx, nc, nil, infrav1.DeletingReason, "Retaining the volumes: "+err.Error(), nc.Status.Usage))
			}
		}
		namespaces, err := p.deleteNamespaces(ctx, nc.Spec.TenantID)
		if err != nil {
			return ctrl.Result{}, err
		}
		left = append(left, namespaces...)
	}
	switch {
	case away != "":
		return wait(awayPoll, fmt.Sprintf("Waiting for the target %q, which does not answer. Deleting the Target gives up what is there", away))
	case len(left) > 0:
		return wait(teardownPoll, waitingFor(left))
	}
	return ctrl.Result{}, nil
}

// retainVolumes has each volume outlast its claim, and notes whose it was.
func (p place) retainVolumes(ctx context.Context, id string) error {
	var claims corev1.PersistentVolumeClaimList
	if err := p.List(ctx, &claims, client.MatchingLabels{keys.Tenant: id}); err != nil {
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
		if ref := volume.Spec.ClaimRef; ref == nil || ref.UID != claim.UID || volume.Labels[keys.RetainedFor] == id {
			continue
		}
		kept := volume.DeepCopy()
		kept.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
		kept.Labels = labels.Merge(kept.Labels, labels.Set{keys.RetainedFor: id})
		kept.Annotations = labels.Merge(kept.Annotations, labels.Set{
			keys.Namespace: claim.Annotations[keys.Namespace], keys.Name: claim.Name, keys.ReclaimPolicy: string(volume.Spec.PersistentVolumeReclaimPolicy),
		})
		if err := p.Patch(ctx, kept, client.MergeFrom(volume)); err != nil {
			return err
		}
	}
	return nil
}

// deleteNamespaces returns the namespaces that still exist.
func (p place) deleteNamespaces(ctx context.Context, id string) ([]corev1.Namespace, error) {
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
	for _, c := range left[0].Status.Conditions {
		if c.Status == corev1.ConditionTrue {
			return message + ": " + c.Message
		}
	}
	return message
}
