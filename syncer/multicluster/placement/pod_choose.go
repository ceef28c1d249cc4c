package placement

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/component-helpers/storage/volume"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
)

// candidateClusters returns, in the order of preference, the clusters that may take a pod now, or why there is none.
func candidateClusters(s *engine.Session, original *corev1.Pod, requested podtranslate.Placement) ([]string, error) {
	only, fixed, err := requiredCluster(s, original, requested)
	if err != nil {
		return nil, err
	}
	all := []string{only}
	if !fixed {
		all = allowedClusters(s)
	}
	if len(all) > 1 {
		// With no node anywhere, the home cluster's scheduler says why, and its autoscaler may make one.
		all = slices.DeleteFunc(all, func(cluster string) bool { return !suits(s, cluster, original) })
		if len(all) == 0 {
			all = []string{engine.Home}
		}
	}
	open := slices.DeleteFunc(slices.Clone(all), func(cluster string) bool { return checkOpen(s, cluster) != nil })
	if len(open) == 0 {
		return nil, cmp.Or(checkOpen(s, all[0]), engine.ErrWait)
	}
	if len(open) == 1 {
		return open, nil
	}
	// A burst pod goes to its cell from the home cluster, whether the nodes there are large enough or not.
	if requested.Bursts && !s.InTarget() && targetcluster.PlacementHistoryOf(original).Exhausted {
		return open[:1], nil
	}
	if largeEnough := slices.DeleteFunc(slices.Clone(open), func(cluster string) bool { return !fits(s, cluster, original) }); len(largeEnough) > 0 {
		return largeEnough, nil
	}
	return open, nil
}

// requiredCluster returns the one cluster that a pod's annotation, node or claims leave it, if they leave only one.
func requiredCluster(s *engine.Session, original *corev1.Pod, requested podtranslate.Placement) (cluster string, fixed bool, err error) {
	var because string
	demand := func(wanted, reason string) {
		if fixed && wanted != cluster && err == nil {
			err = policy.Refuse("%s is in %s, but %s is in %s", because, targetcluster.Placement(cluster), reason, targetcluster.Placement(wanted))
		}
		cluster, fixed, because = wanted, true, reason
	}
	if named, ok := targetcluster.ParsePlacement(placementAnnotation(s, original)); ok {
		demand(named, "its placement")
	}
	switch {
	case requested.InCell():
		demand(engine.Home, "its cell")
	case original.Spec.NodeName != "":
		demand(OfNode(s, original.Spec.NodeName), "its node")
	case pod.AwaitsTenantScheduler(s, original, requested):
		return engine.Home, true, nil
	}
	for _, claim := range claimsOf(s, original) {
		if assigned, pinned := pinnedCluster(s, claim); pinned {
			demand(assigned, fmt.Sprintf("its claim %q", claim.Name))
		}
	}
	return cluster, fixed, err
}

// placementAnnotation returns a pod's placement annotation. A DaemonSet's pod goes to its node, whatever its namespace says.
func placementAnnotation(s *engine.Session, original *corev1.Pod) string {
	own := original.Annotations[keys.Placement]
	if namespace, ok := engine.Namespaces.In(s.Tenant).Get("", original.Namespace); ok && own == "" && !podspec.IsDaemon(original) {
		return namespace.Annotations[keys.Placement]
	}
	return own
}

func claimsOf(s *engine.Session, original *corev1.Pod) (claims []*corev1.PersistentVolumeClaim) {
	for _, ref := range podtranslate.References(original) {
		if claim, ok := resources.Claims.In(s.Tenant).Get(ref.Namespace, ref.Name); ok && ref.Controller == resources.Claims.Kind {
			claims = append(claims, claim)
		}
	}
	return claims
}

// suits reports whether a cluster has a node that the pod's selectors pick, and the classes that it needs.
func suits(s *engine.Session, cluster string, original *corev1.Pod) bool {
	if session := s.Sessions().In(cluster); session != nil {
		if class := original.Spec.RuntimeClassName; class != nil {
			if _, ok := resources.RuntimeClasses.In(session.Super).Get("", *class); !ok {
				return false
			}
		}
		for _, claim := range claimsOf(s, original) {
			if _, ok := resources.StorageClasses.In(session.Super).Get("", volume.GetPersistentVolumeClaimClass(claim)); !ok {
				return false
			}
		}
	}
	return hasNode(s, cluster, original, func(*corev1.Node) bool { return true })
}

// fits reports whether one of those nodes would take the pod if it were empty. Only the cluster's scheduler knows how full the node is.
func fits(s *engine.Session, cluster string, original *corev1.Pod) bool {
	requests := resourcehelper.PodRequests(original, resourcehelper.PodResourcesOptions{})
	return hasNode(s, cluster, original, func(view *corev1.Node) bool {
		for name, amount := range requests {
			if amount.Cmp(view.Status.Allocatable[name]) > 0 {
				return false
			}
		}
		return !podtranslate.Repels(view, original)
	})
}

func hasNode(s *engine.Session, cluster string, original *corev1.Pod, also func(*corev1.Node) bool) bool {
	affinity := nodeaffinity.GetRequiredNodeAffinity(original)
	for view := range node.Views(s, cluster) {
		if picked, _ := affinity.Match(view); picked && also(view) {
			return true
		}
	}
	return false
}
