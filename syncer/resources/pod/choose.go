package pod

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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
)

// clusters returns, in the order of preference, those in which a pod may be now, or why there is none.
func clusters(s *engine.Session, pod *corev1.Pod, requested podtranslate.Placement) ([]string, error) {
	only, fixed, err := required(s, pod, requested)
	if err != nil {
		return nil, err
	}
	all := []string{only}
	if !fixed {
		all = placement.Allowed(s)
	}
	if len(all) > 1 {
		// With no node anywhere, the home cluster's scheduler says why, and its autoscaler may make one.
		if all = slices.DeleteFunc(all, func(cluster string) bool { return !suits(s, cluster, pod) }); len(all) == 0 {
			all = []string{""}
		}
	}
	open := slices.DeleteFunc(slices.Clone(all), func(cluster string) bool { return placement.Closed(s, cluster) != nil })
	if len(open) == 0 {
		return nil, cmp.Or(placement.Closed(s, all[0]), engine.ErrWait)
	}
	if len(open) == 1 {
		return open, nil
	}
	// A burst pod goes to its cell from home, whether the nodes there are large enough or not.
	if requested.Bursts && !s.InTarget() && targetcluster.PlacementHistoryOf(pod).Exhausted {
		return open[:1], nil
	}
	if roomy := slices.DeleteFunc(slices.Clone(open), func(cluster string) bool { return !fits(s, cluster, pod) }); len(roomy) > 0 {
		return roomy, nil
	}
	return open, nil
}

// required returns the one cluster that a pod's annotation, node or claims leave it, if they leave only one.
func required(s *engine.Session, pod *corev1.Pod, requested podtranslate.Placement) (cluster string, fixed bool, err error) {
	var because string
	demand := func(wanted, reason string) {
		if fixed && wanted != cluster && err == nil {
			err = policy.Refuse("%s is in %s, but %s is in %s", because, targetcluster.Placement(cluster), reason, targetcluster.Placement(wanted))
		}
		cluster, fixed, because = wanted, true, reason
	}
	if named, ok := targetcluster.ParsePlacement(asked(s, pod)); ok {
		demand(named, "its placement")
	}
	switch {
	case requested.InCell():
		demand("", "its cell")
	case pod.Spec.NodeName != "":
		demand(placement.OfNode(s, pod.Spec.NodeName), "its node")
	case awaitsTenantScheduler(s, pod, requested):
		return "", true, nil
	}
	for _, claim := range claimsOf(s, pod) {
		if holder, pinned := placement.Pin(s, claim); pinned {
			demand(holder, fmt.Sprintf("its claim %q", claim.Name))
		}
	}
	return cluster, fixed, err
}

// asked returns a pod's placement annotation. A DaemonSet's pod goes to its node, whatever its namespace says.
func asked(s *engine.Session, pod *corev1.Pod) string {
	own := pod.Annotations[keys.Placement]
	if namespace, ok := engine.Namespaces.In(s.Tenant).Get("", pod.Namespace); ok && own == "" && !podspec.IsDaemon(pod) {
		return namespace.Annotations[keys.Placement]
	}
	return own
}

func claimsOf(s *engine.Session, pod *corev1.Pod) (claims []*corev1.PersistentVolumeClaim) {
	for _, ref := range podtranslate.References(pod) {
		if claim, ok := resources.Claims.In(s.Tenant).Get(ref.Namespace, ref.Name); ok && ref.Controller == resources.Claims.Kind {
			claims = append(claims, claim)
		}
	}
	return claims
}

// suits reports whether a cluster has a node that the pod's selectors pick, and the classes that it needs.
func suits(s *engine.Session, cluster string, pod *corev1.Pod) bool {
	if at := s.Sessions().In(cluster); at != nil {
		if class := pod.Spec.RuntimeClassName; class != nil {
			if _, ok := resources.RuntimeClasses.In(at.Super).Get("", *class); !ok {
				return false
			}
		}
		for _, claim := range claimsOf(s, pod) {
			if _, ok := resources.StorageClasses.In(at.Super).Get("", volume.GetPersistentVolumeClaimClass(claim)); !ok {
				return false
			}
		}
	}
	return hasNode(s, cluster, pod, func(*corev1.Node) bool { return true })
}

// fits reports whether one of those nodes would take the pod if it were empty. How full it is, only its scheduler knows.
func fits(s *engine.Session, cluster string, pod *corev1.Pod) bool {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	return hasNode(s, cluster, pod, func(view *corev1.Node) bool {
		for name, amount := range requests {
			if amount.Cmp(view.Status.Allocatable[name]) > 0 {
				return false
			}
		}
		return !podtranslate.Repels(view, pod)
	})
}

func hasNode(s *engine.Session, cluster string, pod *corev1.Pod, also func(*corev1.Node) bool) bool {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	for view := range node.Views(s, cluster) {
		if picked, _ := affinity.Match(view); picked && also(view) {
			return true
		}
	}
	return false
}
