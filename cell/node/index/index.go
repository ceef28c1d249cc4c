// Package index looks up objects in the cell node's cache. It returns them without copying, so callers must not change
// them.
package index

import (
	"cmp"
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const (
	byUID    = "uid"
	byClass  = "class"
	byTenant = "tenant"
	byWarm   = "warm"
	byTopic  = "topic"
)

// Setup adds the indexes.
func Setup(ctx context.Context, cache client.FieldIndexer) error {
	return errors.Join(
		add(ctx, cache, &corev1.Pod{}, byUID, func(pod *corev1.Pod) []string { return []string{string(pod.UID)} }),
		add(ctx, cache, &infrav1.Cell{}, byClass, func(cell *infrav1.Cell) []string { return []string{cell.Spec.Class} }),
		add(ctx, cache, &infrav1.Cell{}, byTenant, func(cell *infrav1.Cell) []string { return []string{cell.Spec.TenantID} }),
		add(ctx, cache, &infrav1.Cell{}, byWarm, func(cell *infrav1.Cell) []string { return []string{cmp.Or(cell.Status.WarmCell, cell.Name)} }),
		add(ctx, cache, &infrav1.NestedCluster{}, byTenant, func(c *infrav1.NestedCluster) []string { return []string{c.Spec.TenantID} }),
		add(ctx, cache, &corev1.Service{}, byTopic, ServiceTopics),
		add(ctx, cache, &discoveryv1.EndpointSlice{}, byTopic, func(slice *discoveryv1.EndpointSlice) []string {
			return []string{ServiceOf(slice).String()}
		}),
	)
}

func add[T client.Object](ctx context.Context, cache client.FieldIndexer, kind T, name string, values func(T) []string) error {
	return cache.IndexField(ctx, kind, name, func(obj client.Object) []string { return values(obj.(T)) })
}

func find(ctx context.Context, cache client.Reader, list client.ObjectList, name, value string) error {
	return cache.List(ctx, list, client.MatchingFields{name: value}, client.UnsafeDisableDeepCopy)
}

// Pod returns a cell's pod, or nil.
func Pod(ctx context.Context, cache client.Reader, cell string) (*corev1.Pod, error) {
	var pods corev1.PodList
	if err := find(ctx, cache, &pods, byUID, cell); err != nil || len(pods.Items) == 0 {
		return nil, err
	}
	return &pods.Items[0], nil
}

// Cells returns the Cells of a CellClass.
func Cells(ctx context.Context, cache client.Reader, class string) ([]infrav1.Cell, error) {
	var cells infrav1.CellList
	err := find(ctx, cache, &cells, byClass, class)
	return cells.Items, err
}

// CellByAgentName returns the Cell whose agent uses the given name, or nil. A warm VM's agent keeps the warm Cell's
// name after a pod's Cell has claimed the VM.
func CellByAgentName(ctx context.Context, cache client.Reader, name string) (*infrav1.Cell, error) {
	var cells infrav1.CellList
	err := find(ctx, cache, &cells, byWarm, name)
	for i := range cells.Items {
		if cells.Items[i].Status.ClaimedBy == "" {
			return &cells.Items[i], nil
		}
	}
	return nil, err
}

// TenantCells returns the Cells of the tenant with the given id.
func TenantCells(ctx context.Context, cache client.Reader, id string) ([]infrav1.Cell, error) {
	var cells infrav1.CellList
	err := find(ctx, cache, &cells, byTenant, id)
	return cells.Items, err
}

// Cluster returns the NestedCluster with the given id, or nil. If several have it, Cluster returns the one that the
// syncer serves.
func Cluster(ctx context.Context, cache client.Reader, id string) (first *infrav1.NestedCluster, _ error) {
	var clusters infrav1.NestedClusterList
	if err := find(ctx, cache, &clusters, byTenant, id); err != nil || id == "" {
		return nil, err
	}
	for i := range clusters.Items {
		if first == nil || clusters.Items[i].Precedes(first) {
			first = &clusters.Items[i]
		}
	}
	return first, nil
}

// Tenant returns the NAMESPACE/NAME of the NestedCluster with that id, or "".
func Tenant(ctx context.Context, cache client.Reader, id string) (string, error) {
	cluster, err := Cluster(ctx, cache, id)
	if cluster == nil {
		return "", err
	}
	return client.ObjectKeyFromObject(cluster).String(), nil
}

// TenantTopic returns the index key of a tenant's Services. An empty id stands for the Services of no tenant.
func TenantTopic(id string) string { return "tenant:" + id }

// IsTenantTopic reports whether TenantTopic could have returned the topic.
func IsTenantTopic(topic string) bool { return strings.HasPrefix(topic, TenantTopic("")) }

// ServiceTopics returns a Service's index keys. A Service of no tenant is also indexed by NAMESPACE/NAME and by cluster
// IP.
func ServiceTopics(service *corev1.Service) []string {
	tenant := service.Labels[keys.Tenant]
	if tenant != "" {
		return []string{TenantTopic(tenant)}
	}
	return append([]string{TenantTopic(""), client.ObjectKeyFromObject(service).String()}, service.Spec.ClusterIPs...)
}

// Services returns the Services that are indexed under the topic.
func Services(ctx context.Context, cache client.Reader, topic string) ([]corev1.Service, error) {
	var services corev1.ServiceList
	err := find(ctx, cache, &services, byTopic, topic)
	return services.Items, err
}

// ServiceOf returns the name of an EndpointSlice's Service.
func ServiceOf(slice metav1.Object) client.ObjectKey {
	return client.ObjectKey{Namespace: slice.GetNamespace(), Name: slice.GetLabels()[discoveryv1.LabelServiceName]}
}

// Slices returns a Service's EndpointSlices.
func Slices(ctx context.Context, cache client.Reader, service *corev1.Service) ([]discoveryv1.EndpointSlice, error) {
	var slices discoveryv1.EndpointSliceList
	err := find(ctx, cache, &slices, byTopic, client.ObjectKeyFromObject(service).String())
	return slices.Items, err
}

// Metadata returns an empty object of a core kind, for use with the metadata-only cache.
func Metadata(kind string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
}

// Version returns an object's resource version from the metadata-only cache, or "" if the object does not exist.
func Version(ctx context.Context, cache client.Reader, kind string, key client.ObjectKey) (string, error) {
	obj := Metadata(kind)
	err := cache.Get(ctx, key, obj)
	return obj.ResourceVersion, client.IgnoreNotFound(err)
}
