package restore

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

const (
	// restoresFile, in the Secret CLUSTER-storage-key, lists the requests that were carried out. etcd's data cannot be read
	// without that Secret, so the list goes wherever the data is kept.
	restoresFile = "restores"
	// maxRestores is how many ids it holds: two for each request at most.
	maxRestores = 1024
	// recentRequest is how much older than its control plane a request may be, and count as made for that one.
	recentRequest = 10 * time.Minute
)

// requestID tells one request from the next. Unlike the id in the status, it stays when the way to the archive changes,
// as for new credentials.
func requestID(restore v1alpha1.Restore) (string, error) {
	if restore.Archive != nil {
		restore.Archive = &v1alpha1.Archive{Path: restore.Archive.Path}
	}
	return ssa.Hash(restore)
}

// recordRestores adds what this control plane has carried out to the list. The id is the digest of spec.restore.
func (r Reconciler) recordRestores(ctx context.Context, s *scope.Scope, id string) error {
	ids, status := strings.Fields(s.ControlPlane.Annotations[keys.Restore]), s.ControlPlane.Status.Restore
	if status.Phase == v1alpha1.Resuming || status.Phase == v1alpha1.Restored {
		ids = append(ids, status.ID)
	}
	if len(ids) == 0 {
		return nil
	}
	if slices.Contains(ids, id) {
		request, err := requestID(*s.ControlPlane.Spec.Restore)
		if err != nil {
			return err
		}
		ids = append(ids, request)
	}
	storage := &corev1.Secret{}
	if err := r.Get(ctx, s.SecretKey(names.StorageKey), storage); err != nil || len(storage.Data) == 0 {
		return client.IgnoreNotFound(err)
	}
	list := strings.Fields(string(storage.Data[restoresFile]))
	known := len(list)
	for _, id := range ids {
		if !slices.Contains(list, id) {
			list = append(list, id)
		}
	}
	if len(list) == known {
		return nil
	}
	data := maps.Clone(storage.Data)
	data[restoresFile] = []byte(strings.Join(list[max(len(list)-maxRestores, 0):], "\n"))
	return r.Keys.Write(ctx, s, storage, func() (ssa.Data, error) { return data, nil })
}

// firstPhase decides what becomes of a spec.restore that is new to the status. A request that is left in Git comes back
// whenever an edit is undone or the objects are made anew, and must not undo the data that has been written since.
func (r Reconciler) firstPhase(ctx context.Context, s *scope.Scope, id string) (phase v1alpha1.RestorePhase, message string, err error) {
	claims, storage := &corev1.PersistentVolumeClaimList{}, &corev1.Secret{}
	if err := r.Live.List(ctx, claims, client.InNamespace(s.Tenant.Namespace), client.MatchingLabels(s.Tenant.Selector(names.Etcd))); err != nil {
		return "", "", err
	}
	if !s.Initialized() && len(claims.Items) == 0 {
		return v1alpha1.Checking, "", nil // There is no data to undo.
	}
	if err := r.Live.Get(ctx, s.SecretKey(names.StorageKey), storage); client.IgnoreNotFound(err) != nil {
		return "", "", err
	}
	request, err := requestID(*s.ControlPlane.Spec.Restore)
	if err != nil {
		return "", "", err
	}
	list := strings.Fields(string(storage.Data[restoresFile]))
	if id == s.ControlPlane.Annotations[keys.Restore] || slices.Contains(list, id) || slices.Contains(list, request) {
		return v1alpha1.Restored, "", nil
	}
	created := s.ControlPlane.CreationTimestamp
	inherited := !s.Initialized() && slices.ContainsFunc(claims.Items, func(claim corev1.PersistentVolumeClaim) bool { return claim.CreationTimestamp.Before(&created) })
	// An earlier release kept no list with the data that it retained.
	if inherited && len(list) == 0 && created.Sub(s.ControlPlane.Spec.Restore.RequestedAt.Time) > recentRequest {
		return v1alpha1.Refused, "etcd's volume holds the data of an earlier control plane, which may be newer than the backup. " +
			"Remove spec.restore to keep that data, or set its requestedAt to the present time to replace it", nil
	}
	return v1alpha1.Checking, "", nil
}
