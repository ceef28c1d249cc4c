package storage

import (
	"context"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type volumes struct{ *Provisioner }

// Reconcile deletes a volume of this provisioner whose claim is gone, unless its policy is to retain it.
func (p volumes) Reconcile(ctx context.Context, pv *corev1.PersistentVolume) (reconcile.Result, error) {
	if pv.Annotations[volume.AnnDynamicallyProvisioned] != Name || pv.Status.Phase != corev1.VolumeReleased ||
		pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		return reconcile.Result{}, nil
	}
	// The path comes from the name and not from the spec, which could point anywhere.
	if err := os.RemoveAll(p.path(pv.Name)); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, client.IgnoreNotFound(p.client.Delete(ctx, pv))
}
