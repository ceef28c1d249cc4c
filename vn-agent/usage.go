package vnagent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// podUsage serves PodMetrics.
func (a *agent) podUsage(r *http.Request, q query) (runtime.Object, error) {
	remote, _ := a.targets.usedBy(r.Context(), tenantOf(q.caller))
	items, err := gather(r.Context(), a.home, remote, func(ctx context.Context, c *cluster) ([]metricsv1.PodMetrics, error) { return c.podUsage(ctx, q) })
	if err != nil {
		return nil, err
	}
	list := &metricsv1.PodMetricsList{TypeMeta: metricsType("PodMetricsList"), Items: append([]metricsv1.PodMetrics{}, items...)}
	slices.SortFunc(list.Items, func(a, b metricsv1.PodMetrics) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	switch {
	case q.name != "" && len(list.Items) == 0:
		return nil, refuse(http.StatusNotFound, "there are no metrics of pod %q in namespace %q", q.name, q.namespace)
	case q.table:
		return podTable(list.Items), nil
	case q.name != "":
		return &list.Items[0], nil
	}
	return list, nil
}

// podUsage matches the metrics to the pods' copies, because a metrics server reports no annotations to identify them
// by.
func (c *cluster) podUsage(ctx context.Context, q query) (items []metricsv1.PodMetrics, err error) {
	caller, superNamespace, named := tenantOf(q.caller), metav1.NamespaceAll, fields.Everything()
	if q.namespace != "" {
		superNamespace = caller.Namespace(q.namespace)
	}
	if q.name != "" {
		named = fields.OneTermEqualSelector(nameField, q.name)
	}
	pods, err := c.ownPods(ctx, caller, superNamespace, named)
	if err != nil {
		return nil, err
	}
	var super metricsv1.PodMetricsList
	if err := c.listUsage(ctx, superNamespace, "pods", labels.Set{keys.Tenant: caller.ID}, &super); err != nil {
		return nil, err
	}
	own := map[client.ObjectKey]tenantPod{}
	for _, pod := range pods {
		own[client.ObjectKeyFromObject(pod.super)] = pod
	}
	for _, m := range super.Items {
		pod, ok := own[client.ObjectKeyFromObject(&m)]
		if !ok {
			continue
		}
		m.TypeMeta, m.ObjectMeta = metricsType("PodMetrics"), usageMeta(m.ObjectMeta, pod.namespace, pod.super.Labels)
		m.Containers = slices.DeleteFunc(m.Containers, func(c metricsv1.ContainerMetrics) bool { return c.Name == mapping.HelperContainer })
		if len(m.Containers) > 0 && q.matches(m.ObjectMeta) {
			items = append(items, m)
		}
	}
	return items, nil
}

// nodeUsage serves the NodeMetrics of the caller's pool.
func (a *agent) nodeUsage(r *http.Request, q query) (runtime.Object, error) {
	profile, err := a.profile(r.Context(), q.caller)
	if err != nil {
		return nil, err
	}
	remote, _, _ := a.targets.all(r.Context())
	items, err := gather(r.Context(), a.home, remote, func(ctx context.Context, c *cluster) ([]metricsv1.NodeMetrics, error) {
		if c.name != "" && profile.Placement.Targets.Rank(c.name, c.labels) < 0 {
			return nil, nil
		}
		return c.nodeUsage(ctx, q, profile.NodePool.Selector)
	})
	if err != nil {
		return nil, err
	}
	list := &metricsv1.NodeMetricsList{TypeMeta: metricsType("NodeMetricsList"), Items: append([]metricsv1.NodeMetrics{}, items...)}
	switch {
	case q.name != "" && len(list.Items) == 0:
		return nil, refuse(http.StatusNotFound, "there are no metrics of node %q", q.name)
	case q.table:
		return nodeTable(list.Items), nil
	case q.name != "":
		return &list.Items[0], nil
	}
	return list, nil
}

func (c *cluster) nodeUsage(ctx context.Context, q query, pool labels.Set) (items []metricsv1.NodeMetrics, err error) {
	var super metricsv1.NodeMetricsList
	err = c.listUsage(ctx, metav1.NamespaceNone, "nodes", pool, &super)
	for _, m := range super.Items {
		m.TypeMeta, m.ObjectMeta = metricsType("NodeMetrics"), usageMeta(m.ObjectMeta, metav1.NamespaceNone, m.Labels)
		m.Name = mapping.Node(c.name, m.Name)
		if c.name != "" {
			m.Labels = labels.Merge(m.Labels, labels.Set{keys.Target: c.name, corev1.LabelHostname: mapping.Hostname(c.name, m.Labels[corev1.LabelHostname])})
		}
		if q.matches(m.ObjectMeta) {
			items = append(items, m)
		}
	}
	return items, err
}

// profile returns the tenant's profile, if that admits the tenant's namespace.
func (a *agent) profile(ctx context.Context, cluster *v1alpha1.NestedCluster) (*v1alpha1.TenantProfileSpec, error) {
	var profile v1alpha1.TenantProfile
	if err := a.callers.clusters.Get(ctx, client.ObjectKey{Name: cluster.Spec.Profile}, &profile); err != nil {
		return nil, fmt.Errorf("reading the profile: %w", err)
	}
	if profile.Spec.NamespaceSelector == nil {
		return &profile.Spec, nil
	}
	var namespace corev1.Namespace
	if err := a.live.Get(ctx, client.ObjectKey{Name: cluster.Namespace}, &namespace); err != nil {
		return nil, fmt.Errorf("reading the tenant's namespace: %w", err)
	}
	if admitted, _ := profile.Spec.Admits(namespace.Labels); !admitted {
		return nil, refuse(http.StatusForbidden, "the tenant may not use the profile %q", profile.Name)
	}
	return &profile.Spec, nil
}

func (c *cluster) listUsage(ctx context.Context, superNamespace, resource string, with labels.Set, into runtime.Object) error {
	body, err := c.api.RESTClient().Get().AbsPath(metricsPath).NamespaceIfScoped(superNamespace, superNamespace != "").Resource(resource).
		Param("labelSelector", with.String()).SetHeader("Accept", "application/json").MaxRetries(0).Timeout(scrapeTimeout).DoRaw(ctx)
	if err != nil {
		klog.ErrorS(err, "Could not read the metrics API", "resource", resource)
		return refuse(http.StatusServiceUnavailable, "the super cluster's metrics API did not answer")
	}
	return json.Unmarshal(body, into)
}

func metricsType(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: metricsv1.SchemeGroupVersion.String(), Kind: kind}
}

func usageMeta(super metav1.ObjectMeta, namespace string, labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: super.Name, Labels: withoutOurKeys(labels), CreationTimestamp: super.CreationTimestamp}
}
