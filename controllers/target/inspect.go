package target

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
	// inspectionPeriod is the least time between two listings of a target's nodes and pods. For a large target the time
	// is a hundred times what the last inspection took.
	inspectionPeriod      = 30 * time.Second
	permissionCheckPeriod = 10 * time.Minute
	pageSize              = 500
)

// dryRunName matches the generated name of the dry-run Service, which would make a message differ each time.
var dryRunName = regexp.MustCompile(` "nested-trial-\w*"`)

// inspect returns why pods cannot run in a reachable target, and writes what it finds to the status. It pins the
// cluster's identity the first time that it passes.
func (r *Reconciler) inspect(ctx context.Context, target *v1alpha1.Target, conn *connection) error {
	began := r.Clock.Now()
	if conn.inspectedGeneration == target.Generation && began.Before(conn.nextInspection) && meta.IsStatusConditionTrue(target.Status.Conditions, v1alpha1.ReadyCondition) {
		return nil
	}
	if began.Sub(conn.permissionsCheckedAt) > permissionCheckPeriod {
		if right, err := conn.MissingPermission(ctx); err != nil {
			return err
		} else if right != "" {
			return missingPermission(right)
		}
		conn.permissionsCheckedAt = began
	}
	identity, err := conn.Identity(ctx)
	if err != nil {
		return err
	}
	version, err := conn.API.ServerVersion()
	if err != nil {
		return err
	}
	var nodes corev1.NodeList
	if err := conn.List(ctx, &nodes); err != nil {
		return err
	}
	ranges, err := netpol.RangesOf(ctx, conn, nodes.Items)
	if meta.IsNoMatchError(err) {
		return notReady(v1alpha1.RangesOverlapReason, "It does not say which addresses its Services have: it must run Kubernetes 1.33 or later, and has %s", version.GitVersion)
	} else if err != nil {
		return err
	}
	target.Status.Version, target.Status.Ranges = version.GitVersion, ranges
	if err := r.checkOtherTargets(ctx, target, identity); err != nil {
		return err
	}
	if err := r.checkHomeServiceRanges(ctx, target, conn); err != nil {
		return err
	}
	if err := reportCapacity(ctx, conn, nodes.Items, &target.Status); err != nil {
		return err
	}
	target.Status.Identity = identity
	conn.inspectedGeneration, conn.nextInspection = target.Generation, began.Add(max(inspectionPeriod, 100*r.Clock.Since(began)))
	return nil
}

func missingPermission(right string) error {
	return notReady(v1alpha1.ForbiddenReason, "The credentials may not %s in the whole cluster. Ones that are confined to a namespace will not do, "+
		"as each tenant gets namespaces of its own there. 'kubectl nested target add' makes the right ones", right)
}

// checkOtherTargets refuses a duplicate cluster or overlapping pod ranges. Of two Targets that conflict, the one that
// was accepted first stays ready.
func (r *Reconciler) checkOtherTargets(ctx context.Context, target *v1alpha1.Target, identity types.UID) error {
	var all v1alpha1.TargetList
	if err := r.Live.List(ctx, &all); err != nil {
		return err
	}
	for _, other := range all.Items {
		older := cmp.Or(other.CreationTimestamp.Compare(target.CreationTimestamp.Time), cmp.Compare(other.Name, target.Name)) < 0
		switch {
		case other.Status.Identity == "", target.Status.Identity != "" && !older:
		case other.Status.Identity == identity:
			return notReady(v1alpha1.DuplicateReason, "The Target %q names the same cluster", other.Name)
		case other.Spec.Routed && target.Spec.Routed:
			if err := checkDisjoint("pods", target.Status.Ranges.Pods, fmt.Sprintf("the pods of the Target %q", other.Name), other.Status.Ranges.Pods); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkHomeServiceRanges makes sure that the target can answer at this cluster's Service addresses.
func (r *Reconciler) checkHomeServiceRanges(ctx context.Context, target *v1alpha1.Target, conn *connection) error {
	var nodes corev1.NodeList
	if err := r.Client.List(ctx, &nodes); err != nil {
		return err
	}
	home, err := netpol.RangesOf(ctx, r.Live, nodes.Items)
	if err != nil || len(home.Services) == 0 {
		return cmp.Or(err, errors.New("this cluster has no ServiceCIDR"))
	}
	far := target.Status.Ranges
	err = cmp.Or(checkDisjoint("Services", far.Services, "this cluster's Services", home.Services),
		checkDisjoint("pods and nodes", slices.Concat(far.Pods, far.Hosts), "this cluster's Services", home.Services))
	if err == nil && target.Spec.Routed {
		err = checkDisjoint("pods", far.Pods, "this cluster's pods", home.Pods)
	}
	if err != nil {
		return err
	}
	trial := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "nested-trial-"}, Spec: corev1.ServiceSpec{
		Ports: []corev1.ServicePort{{Port: 443}}, ExternalIPs: []string{netip.MustParsePrefix(home.Services[0]).Addr().Next().String()},
	}}
	if err = conn.Create(ctx, trial, client.DryRunAll); apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return notReady(v1alpha1.ExternalIPsRefusedReason, "It refuses a Service whose externalIPs has one of this cluster's Service addresses, "+
			"which is how tenants' Services answer there: %s", dryRunName.ReplaceAllString(err.Error(), ""))
	}
	return err
}

func checkDisjoint(what string, ranges []string, whose string, others []string) error {
	if both := netpol.CIDRs(netpol.Intersection(netpol.Parse(ranges...), netpol.Parse(others...))); len(both) > 0 {
		return notReady(v1alpha1.RangesOverlapReason, "Its %s and %s both have the addresses %s", what, whose, both[0])
	}
	return nil
}

// reportCapacity counts the usable nodes and their free resources. It reads the pods in pages, to bound memory.
func reportCapacity(ctx context.Context, conn *connection, nodes []corev1.Node, status *v1alpha1.TargetStatus) error {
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
	err := eachLivePod(ctx, conn, labels.Everything(), func(pod *corev1.Pod) {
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

func eachLivePod(ctx context.Context, conn *connection, selector labels.Selector, visit func(*corev1.Pod)) error {
	pods := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return conn.API.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	}}
	live := metav1.ListOptions{LabelSelector: selector.String(), FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"}
	return pods.EachListItem(ctx, live, func(pod runtime.Object) error {
		visit(pod.(*corev1.Pod))
		return nil
	})
}
