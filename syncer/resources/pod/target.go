package pod

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/peeraddresses"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/dns"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// settleIn returns nil once the tenant has in a target what each pod there needs.
func settleIn(ctx context.Context, s *engine.Session, pod *corev1.Pod) error {
	// The cache shows a pod's holder a moment before its index does, by which policies and Services follow it.
	if !slices.Contains(resources.SentTo(s, s.TargetName, pod.Namespace), toolscache.MetaObjectToName(pod)) {
		return fmt.Errorf("%w for the pod's holder to be known", engine.ErrWait)
	}
	if _, err := s.SuperNamespace(ctx, metav1.NamespaceSystem); err != nil {
		return err
	}
	if !peeraddresses.Of(s).Has(s.TargetName) || !dns.Answers(s) {
		return fmt.Errorf("%w for this cluster's DNS to run there, which needs room on a node and a way to this cluster's API server", engine.ErrWait)
	}
	return nil
}

// checkPredecessors has a pod wait for an earlier one of its name in any cluster that answers.
func checkPredecessors(s *engine.Session, pod *corev1.Pod) error {
	if len(s.Clusters().Targets()) == 0 {
		return nil
	}
	for _, session := range s.Sessions().Synced() {
		if _, exists := resources.Pods.In(session.Super).Get(s.Namespace(pod.Namespace), pod.Name); exists && session != s {
			return errPredecessor
		}
	}
	return placement.AwaitHistory(s, pod)
}

// reclaim mends the trail of a pod whose copy has a node here, as after a restore. It reports false if the copy is one
// too many.
func reclaim(ctx context.Context, s *engine.Session, pod, below *corev1.Pod) (bool, error) {
	if pod.Spec.NodeName != "" || podspec.Finished(pod) || below.Spec.NodeName == "" || below.DeletionTimestamp != nil {
		return false, nil
	}
	if holder := s.Sessions().In(placement.OfPod(s, pod)); holder != nil {
		if rival, ok := resources.Pods.In(holder.Super).Get(below.Namespace, below.Name); ok && translate.IsCopy(rival, pod) {
			return false, nil
		}
	}
	return true, record(ctx, s, pod, targetcluster.PlacementHistoryOf(pod).Append(s.TargetName))
}
