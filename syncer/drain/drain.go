// Package drain keeps a tenant's disruption budgets from holding a cordoned super node for ever. It needs no session,
// which a tenant could break on purpose.
package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

// recheck is how soon a pod that comes to a cordoned node, or a changed profile, is noticed.
const recheck = 30 * time.Second

// Deadline labels as overdue the pods that are still on a node when their profile's time has passed since its cordon.
type Deadline struct {
	// Client has nodes in its cache, and Live has none.
	Client client.Client
	Live   client.Reader
	Clock  clock.PassiveClock
	Shard  string
	// Policy returns that of the tenant with an id, if its pods are to be touched.
	Policy func(ctx context.Context, id string) (policy.Policy, bool)

	// cordoned has the time at which each node was first seen so, for a cluster whose taints do not say.
	cordoned map[string]time.Time
}

// SetupWithManager has it run while the manager leads.
func (d *Deadline) SetupWithManager(mgr ctrl.Manager) error {
	d.cordoned = map[string]time.Time{}
	return ctrl.NewControllerManagedBy(mgr).Named("drain").For(&corev1.Node{}, builder.WithPredicates(predicate.Funcs{
		UpdateFunc: func(e event.UpdateEvent) bool {
			return e.ObjectOld.(*corev1.Node).Spec.Unschedulable != e.ObjectNew.(*corev1.Node).Spec.Unschedulable
		},
	})).Complete(d)
}

// Reconcile implements reconcile.Reconciler.
func (d *Deadline) Reconcile(ctx context.Context, request ctrl.Request) (result ctrl.Result, err error) {
	node := &corev1.Node{}
	if err := d.Client.Get(ctx, request.NamespacedName, node); client.IgnoreNotFound(err) != nil {
		return result, err
	}
	since, selector := d.since(request.Name, node), labels.Set{keys.Shard: d.Shard}
	if node.Spec.Unschedulable {
		result.RequeueAfter = recheck
	} else {
		selector[keys.Overdue] = "true"
	}
	pods := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
	if err := d.Live.List(ctx, pods, client.MatchingLabels(selector), client.MatchingFields{"spec.nodeName": request.Name}); err != nil {
		return ctrl.Result{}, err
	}
	for _, pod := range pods.Items {
		p, served := d.Policy(ctx, pod.Labels[keys.Tenant])
		if !served {
			continue
		}
		hold, bounded := p.DisruptionBudgetTimeout()
		left := hold - d.Clock.Since(since)
		bounded = bounded && node.Spec.Unschedulable
		if bounded && left > 0 {
			result.RequeueAfter = min(result.RequeueAfter, left)
		}
		if failure := d.mark(ctx, &pod, bounded && left <= 0); failure != nil {
			ctrl.LoggerFrom(ctx).Error(failure, "Cannot label a pod as overdue", "pod", klog.KObj(&pod))
			result.RequeueAfter = cmp.Or(result.RequeueAfter, recheck)
		}
	}
	return result, nil
}

// Sweep is Reconcile for each node that is cordoned or was, in a cluster whose nodes are not watched.
func (d *Deadline) Sweep(ctx context.Context) error {
	var cordoned corev1.NodeList
	if err := d.Live.List(ctx, &cordoned, client.MatchingFields{"spec.unschedulable": "true"}); err != nil {
		return err
	}
	if d.cordoned == nil {
		d.cordoned = map[string]time.Time{}
	}
	for _, node := range cordoned.Items {
		d.cordoned[node.Name] = cmp.Or(d.cordoned[node.Name], d.Clock.Now())
	}
	var failures error
	for _, name := range slices.Collect(maps.Keys(d.cordoned)) {
		_, err := d.Reconcile(ctx, ctrl.Request{NamespacedName: client.ObjectKey{Name: name}})
		failures = errors.Join(failures, err)
	}
	return failures
}

func (d *Deadline) since(name string, node *corev1.Node) time.Time {
	if !node.Spec.Unschedulable {
		delete(d.cordoned, name)
		return time.Time{}
	}
	for _, taint := range node.Spec.Taints {
		if taint.Key == corev1.TaintNodeUnschedulable && taint.TimeAdded != nil {
			return taint.TimeAdded.Time
		}
	}
	d.cordoned[name] = cmp.Or(d.cordoned[name], d.Clock.Now())
	return d.cordoned[name]
}

func (d *Deadline) mark(ctx context.Context, pod *metav1.PartialObjectMetadata, overdue bool) error {
	if overdue == metav1.HasLabel(pod.ObjectMeta, keys.Overdue) {
		return nil
	}
	value := "null"
	if overdue {
		value = `"true"`
	}
	// No version is a precondition, as a tenant could keep it changing.
	patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, "labels": {%q: %s}}}`, pod.UID, keys.Overdue, value)
	target := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
	return client.IgnoreNotFound(d.Client.Patch(ctx, target, client.RawPatch(types.MergePatchType, patch)))
}
