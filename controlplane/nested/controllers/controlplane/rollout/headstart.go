package rollout

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// EtcdAdvanced passes the updates of etcd's pods that can let the API server start.
var EtcdAdvanced predicate.Predicate = predicate.Funcs{
	CreateFunc: func(event.CreateEvent) bool { return false },
	DeleteFunc: func(event.DeleteEvent) bool { return false },
	UpdateFunc: func(e event.UpdateEvent) bool {
		old, now := e.ObjectOld.(*corev1.Pod), e.ObjectNew.(*corev1.Pod)
		return now.Labels[keys.Component] == names.Etcd && (old.Spec.NodeName != now.Spec.NodeName || old.Status.Phase != now.Status.Phase)
	},
}

// headStart reports whether the API server of a new or waking tenant may start before etcd is available. It exits
// after 20 seconds without etcd, so it starts only once nothing slow is left in etcd's way.
//
// The controller manager gets no head start. It waits only 10 seconds, which an API server on a busy node can outlast.
func (r Reconciler) headStart(ctx context.Context, s *scope.Scope) (bool, error) {
	store, server := s.Components[names.Etcd], s.Components[names.APIServer]
	first, waking := server == nil && !s.Initialized(), server != nil && server.CommonSpec().Stopped
	if store == nil || s.Stopped() || s.Restoring() || (!first && !waking) {
		return false, nil
	}
	pods, err := r.pods(ctx, s, names.Etcd)
	if err != nil {
		return false, err
	}
	all := func(are func(corev1.Pod) bool) bool {
		return len(pods) > 0 && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil || !are(pod) })
	}
	switch {
	case component.Available(store), all(func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }):
		return true, nil
	// A new pod is scheduled only when its volume has been provisioned.
	case first && !all(func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" }):
		return false, nil
	}
	attaching, err := r.attachesVolumes(ctx, s)
	return !attaching && err == nil, err
}

// attachesVolumes reports whether one of etcd's volumes is not on its node, and so may take minutes to attach.
func (r Reconciler) attachesVolumes(ctx context.Context, s *scope.Scope) (bool, error) {
	claims := &corev1.PersistentVolumeClaimList{}
	// The cache may not yet show the binding that has let a pod be scheduled.
	if err := r.Live.List(ctx, claims, client.InNamespace(s.Tenant.Namespace), client.MatchingLabels(s.Tenant.Selector(names.Etcd))); err != nil {
		return false, err
	}
	for _, claim := range claims.Items {
		if claim.Spec.VolumeName == "" {
			continue
		}
		volume := &corev1.PersistentVolume{}
		if err := r.Live.Get(ctx, client.ObjectKey{Name: claim.Spec.VolumeName}, volume); client.IgnoreNotFound(err) != nil {
			return false, err
		}
		if volume.Spec.Local == nil && volume.Spec.HostPath == nil {
			return true, nil
		}
	}
	return false, nil
}

// endBackoff replaces the API servers that have exited while etcd was away, now that it is back. The kubelet would leave
// them for up to five minutes. A successor is younger than etcd's return, and so is not replaced again.
func (r Reconciler) endBackoff(ctx context.Context, s *scope.Scope) error {
	store := s.Components[names.Etcd]
	if !component.Available(store) || s.Serving() {
		return nil
	}
	pods, err := r.pods(ctx, s, names.APIServer)
	if err != nil {
		return err
	}
	returned := conditions.GetLastTransitionTime(store, v1alpha1.AvailableCondition)
	for i := range pods {
		pod, owner := &pods[i], metav1.GetControllerOf(&pods[i])
		ours := owner != nil && owner.Name == s.Tenant.Name(names.APIServer)
		// A later crash is not etcd's doing, and its pod holds the log that explains it.
		exit := health.Exit(pod, names.APIServer)
		if ours && pod.CreationTimestamp.Before(returned) && exit != nil && !returned.Before(&exit.FinishedAt) {
			if err := r.Delete(ctx, pod); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r Reconciler) pods(ctx context.Context, s *scope.Scope, name string) ([]corev1.Pod, error) {
	pods := &corev1.PodList{}
	err := r.Client.List(ctx, pods, client.InNamespace(s.Tenant.Namespace), client.MatchingLabels(s.Tenant.Selector(name)))
	return pods.Items, err
}
