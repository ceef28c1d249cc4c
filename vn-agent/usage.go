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

// podUsage serves PodMetrics. The super pods say whose each is, since a metrics server reports no annotations.
func (a *agent) podUsage(r *http.Request, q query) (runtime.Object, error) {
	caller, superNamespace, named := tenantOf(q.caller), metav1.NamespaceAll, fields.Everything()
	if q.namespace != "" {
		superNamespace = caller.Namespace(q.namespace)
	}
	if q.name != "" {
		named = fields.OneTermEqualSelector(nameField, q.name)
	}
	pods, err := a.ownPods(r.Context(), caller, superNamespace, named)
	if err != nil {
		return nil, err
	}
	var below metricsv1.PodMetricsList
	if err := a.listUsage(r.Context(), superNamespace, "pods", labels.Set{keys.Tenant: caller.ID}, &below); err != nil {
		return nil, err
	}
	own := map[client.ObjectKey]tenantPod{}
	for _, pod := range pods {
		own[client.ObjectKeyFromObject(pod.super)] = pod
	}
	list := &metricsv1.PodMetricsList{TypeMeta: metricsType("PodMetricsList"), Items: []metricsv1.PodMetrics{}}
	for _, m := range below.Items {
		pod, ok := own[client.ObjectKeyFromObject(&m)]
		if !ok {
			continue
		}
		m.TypeMeta, m.ObjectMeta = metricsType("PodMetrics"), usageMeta(m.ObjectMeta, pod.namespace, pod.super.Labels)
		m.Containers = slices.DeleteFunc(m.Containers, func(c metricsv1.ContainerMetrics) bool { return c.Name == mapping.HelperContainer })
		if len(m.Containers) > 0 && q.picks(m.ObjectMeta) {
			list.Items = append(list.Items, m)
		}
	}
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

// nodeUsage serves the NodeMetrics of the caller's pool.
func (a *agent) nodeUsage(r *http.Request, q query) (runtime.Object, error) {
	pool, err := a.pool(r.Context(), q.caller)
	if err != nil {
		return nil, err
	}
	var below metricsv1.NodeMetricsList
	if err := a.listUsage(r.Context(), metav1.NamespaceNone, "nodes", pool, &below); err != nil {
		return nil, err
	}
	list := &metricsv1.NodeMetricsList{TypeMeta: metricsType("NodeMetricsList"), Items: []metricsv1.NodeMetrics{}}
	for _, m := range below.Items {
		m.TypeMeta, m.ObjectMeta = metricsType("NodeMetrics"), usageMeta(m.ObjectMeta, metav1.NamespaceNone, m.Labels)
		if q.picks(m.ObjectMeta) {
			list.Items = append(list.Items, m)
		}
	}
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

// pool returns the labels of the tenant's nodes. Naming a profile is not enough: the profile has to allow the namespace.
func (a *agent) pool(ctx context.Context, cluster *v1alpha1.NestedCluster) (labels.Set, error) {
	var profile v1alpha1.TenantProfile
	if err := a.callers.clusters.Get(ctx, client.ObjectKey{Name: cluster.Spec.Profile}, &profile); err != nil {
		return nil, fmt.Errorf("reading the profile: %w", err)
	}
	if profile.Spec.NamespaceSelector == nil {
		return profile.Spec.NodePool.Selector, nil
	}
	var namespace corev1.Namespace
	if err := a.live.Get(ctx, client.ObjectKey{Name: cluster.Namespace}, &namespace); err != nil {
		return nil, fmt.Errorf("reading the tenant's namespace: %w", err)
	}
	if admitted, _ := profile.Spec.Admits(namespace.Labels); !admitted {
		return nil, refuse(http.StatusForbidden, "the tenant may not use the profile %q", profile.Name)
	}
	return profile.Spec.NodePool.Selector, nil
}

func (a *agent) listUsage(ctx context.Context, superNamespace, resource string, with labels.Set, into runtime.Object) error {
	body, err := a.super.RESTClient().Get().AbsPath(metricsPath).NamespaceIfScoped(superNamespace, superNamespace != "").Resource(resource).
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

func usageMeta(below metav1.ObjectMeta, namespace string, labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: below.Name, Labels: withoutOurKeys(labels), CreationTimestamp: below.CreationTimestamp}
}
