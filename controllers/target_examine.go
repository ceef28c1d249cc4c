package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/pager"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
)

const (
	// examinePeriod is the least time between two looks at a target's nodes and pods. A large one gets a hundred times
	// what a look took.
	examinePeriod = 30 * time.Second
	rightsPeriod  = 10 * time.Minute
	pageSize      = 500
)

// trialName is left out of a message, which would otherwise be new each time.
var trialName = regexp.MustCompile(` "nested-trial-\w*"`)

// examine returns why pods cannot run in a target that answers, and notes what it finds. It pins the cluster's identity
// when it first passes.
func (r *TargetReconciler) examine(ctx context.Context, target *v1alpha1.Target, v *visit) error {
	began := r.Clock.Now()
	if v.examined == target.Generation && began.Before(v.due) && meta.IsStatusConditionTrue(target.Status.Conditions, v1alpha1.ReadyCondition) {
		return nil
	}
	if began.Sub(v.entitled) > rightsPeriod {
		if right, err := v.MissingPermission(ctx); err != nil {
			return err
		} else if right != "" {
			return confined(right)
		}
		v.entitled = began
	}
	identity, err := v.Identity(ctx)
	if err != nil {
		return err
	}
	version, err := v.API.ServerVersion()
	if err != nil {
		return err
	}
	var nodes corev1.NodeList
	if err := v.List(ctx, &nodes); err != nil {
		return err
	}
	ranges, err := netpol.RangesOf(ctx, v, nodes.Items)
	if meta.IsNoMatchError(err) {
		return because(v1alpha1.RangesOverlapReason, "It does not say which addresses its Services have: it must run Kubernetes 1.33 or later, and has %s", version.GitVersion)
	} else if err != nil {
		return err
	}
	target.Status.Version, target.Status.Ranges = version.GitVersion, ranges
	if err := r.checkNeighbours(ctx, target, identity); err != nil {
		return err
	}
	if err := r.checkHome(ctx, target, v); err != nil {
		return err
	}
	if err := measure(ctx, v, nodes.Items, &target.Status); err != nil {
		return err
	}
	target.Status.Identity = identity
	v.examined, v.due = target.Generation, began.Add(max(examinePeriod, 100*r.Clock.Since(began)))
	return nil
}

func confined(right string) error {
	return because(v1alpha1.ForbiddenReason, "The credentials may not %s in the whole cluster. Ones that are confined to a namespace will not do, "+
		"as each tenant gets namespaces of its own there. 'kubectl nested target add' makes the right ones", right)
}

// checkNeighbours lets, of two that clash, the one that was accepted first go on.
func (r *TargetReconciler) checkNeighbours(ctx context.Context, target *v1alpha1.Target, identity types.UID) error {
	var all v1alpha1.TargetList
	if err := r.Live.List(ctx, &all); err != nil {
		return err
	}
	for _, other := range all.Items {
		older := cmp.Or(other.CreationTimestamp.Compare(target.CreationTimestamp.Time), cmp.Compare(other.Name, target.Name)) < 0
		switch {
		case other.Status.Identity == "", target.Status.Identity != "" && !older:
		case other.Status.Identity == identity:
			return because(v1alpha1.DuplicateReason, "The Target %q names the same cluster", other.Name)
		case other.Spec.Routed && target.Spec.Routed:
			if err := disjoint("pods", target.Status.Ranges.Pods, fmt.Sprintf("the pods of the Target %q", other.Name), other.Status.Ranges.Pods); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkHome makes sure that the target can answer at this cluster's Service addresses.
func (r *TargetReconciler) checkHome(ctx context.Context, target *v1alpha1.Target, v *visit) error {
	var nodes corev1.NodeList
	if err := r.Client.List(ctx, &nodes); err != nil {
		return err
	}
	home, err := netpol.RangesOf(ctx, r.Live, nodes.Items)
	if err != nil || len(home.Services) == 0 {
		return cmp.Or(err, errors.New("this cluster has no ServiceCIDR"))
	}
	far := target.Status.Ranges
	err = cmp.Or(disjoint("Services", far.Services, "this cluster's Services", home.Services),
		disjoint("pods and nodes", slices.Concat(far.Pods, far.Hosts), "this cluster's Services", home.Services))
	if err == nil && target.Spec.Routed {
		err = disjoint("pods", far.Pods, "this cluster's pods", home.Pods)
	}
	if err != nil {
		return err
	}
	trial := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "nested-trial-"}, Spec: corev1.ServiceSpec{
		Ports: []corev1.ServicePort{{Port: 443}}, ExternalIPs: []string{netip.MustParsePrefix(home.Services[0]).Addr().Next().String()},
	}}
	if err = v.Create(ctx, trial, client.DryRunAll); apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return because(v1alpha1.ExternalIPsRefusedReason, "It refuses a Service whose externalIPs has one of this cluster's Service addresses, "+
			"which is how tenants' Services answer there: %s", trialName.ReplaceAllString(err.Error(), ""))
	}
	return err
}

func disjoint(what string, ranges []string, whose string, others []string) error {
	if both := netpol.CIDRs(netpol.Intersection(netpol.Parse(ranges...), netpol.Parse(others...))); len(both) > 0 {
		return because(v1alpha1.RangesOverlapReason, "Its %s and %s both have the addresses %s", what, whose, both[0])
	}
	return nil
}

// measure goes through the pods by pages, and keeps none.
func measure(ctx context.Context, v *visit, nodes []corev1.Node, status *v1alpha1.TargetStatus) error {
	usable, free := sets.New[string](), corev1.ResourceList{}
	for _, node := range nodes {
		ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		if ready && !node.Spec.Unschedulable && node.Name != names.CellNode {
			usable.Insert(node.Name)
			for name, amount := range node.Status.Allocatable {
				amount.Add(free[name])
				free[name] = amount
			}
		}
	}
	err := eachLivePod(ctx, v, labels.Everything(), func(pod *corev1.Pod) {
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		requests[corev1.ResourcePods] = resource.MustParse("1")
		for name, amount := range requests {
			if left, ok := free[name]; ok && usable.Has(pod.Spec.NodeName) {
				left.Sub(amount)
				free[name] = left
			}
		}
	})
	if err == nil {
		maps.DeleteFunc(free, func(name corev1.ResourceName, left resource.Quantity) bool {
			return left.IsZero() && strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
		})
		status.Nodes, status.Free = int32(usable.Len()), free
	}
	return err
}

func eachLivePod(ctx context.Context, v *visit, selector labels.Selector, visit func(*corev1.Pod)) error {
	pods := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return v.API.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	}}
	live := metav1.ListOptions{LabelSelector: selector.String(), FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"}
	return pods.EachListItem(ctx, live, func(pod runtime.Object) error {
		visit(pod.(*corev1.Pod))
		return nil
	})
}
