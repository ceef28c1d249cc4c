// Package storage provisions the sandbox's volumes. Each is a directory, tied to the node of its first pod.
package storage

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Name is what a StorageClass gives as its provisioner.
const Name = "sandbox.nested.cluster.x-k8s.io/directory"

// Provisioner makes and deletes volumes under Dir.
type Provisioner struct {
	Dir string

	client client.Client
	events events.EventRecorder
}

// SetUp adds the provisioner's two controllers to the manager.
func (p *Provisioner) SetUp(m manager.Manager) error {
	p.client, p.events = m.GetClient(), m.GetEventRecorder(Name)
	return errors.Join(
		builder.ControllerManagedBy(m).For(&corev1.PersistentVolumeClaim{}).Complete(reconcile.AsReconciler(p.client, claims{p})),
		builder.ControllerManagedBy(m).For(&corev1.PersistentVolume{}).Complete(reconcile.AsReconciler(p.client, volumes{p})),
	)
}

type claims struct{ *Provisioner }

// Reconcile makes the volume of a claim that Kubernetes has handed to this provisioner.
func (p claims) Reconcile(ctx context.Context, claim *corev1.PersistentVolumeClaim) (reconcile.Result, error) {
	if claim.Annotations[volume.AnnStorageProvisioner] != Name || claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}
	if reason := unsupported(claim); reason != "" {
		p.events.Eventf(claim, nil, corev1.EventTypeWarning, "ProvisioningFailed", "Provision", "%s", reason)
		return reconcile.Result{}, nil
	}
	class := &storagev1.StorageClass{}
	if err := p.client.Get(ctx, client.ObjectKey{Name: volume.GetPersistentVolumeClaimClass(claim)}, class); err != nil {
		return reconcile.Result{}, err
	}
	pv := p.volumeFor(claim, class)
	if err := os.MkdirAll(pv.Spec.Local.Path, 0o700); err != nil {
		return reconcile.Result{}, err
	}
	// Any user may write, since a pod need not set fsGroup.
	if err := os.Chmod(pv.Spec.Local.Path, 0o777); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, client.IgnoreAlreadyExists(p.client.Create(ctx, pv))
}

func unsupported(claim *corev1.PersistentVolumeClaim) string {
	switch {
	case claim.Spec.VolumeMode != nil && *claim.Spec.VolumeMode == corev1.PersistentVolumeBlock:
		return "spec.volumeMode: a directory cannot be a block device"
	case claim.Spec.Selector != nil:
		return "spec.selector: a new volume has no labels to select"
	case claim.Spec.DataSource != nil || claim.Spec.DataSourceRef != nil:
		return "spec.dataSource: new volumes are always empty"
	case claim.Annotations[volume.AnnSelectedNode] == "":
		return "the StorageClass must have volumeBindingMode WaitForFirstConsumer"
	}
	return ""
}

func (p *Provisioner) volumeFor(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	onNode := corev1.NodeSelectorRequirement{
		Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{claim.Annotations[volume.AnnSelectedNode]},
	}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{volume.AnnDynamicallyProvisioned: Name}},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource:        corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: p.path(name)}},
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			AccessModes:                   claim.Spec.AccessModes,
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: *class.ReclaimPolicy,
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}}},
			}},
		},
	}
}

func (p *Provisioner) path(volumeName string) string {
	return filepath.Join(p.Dir, volumeName)
}
