package netpolicy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// PodCache holds the labels, addresses and ports of every pod in the cluster. It starts on the first read, so it costs
// nothing until a cell's policy selects peers.
type PodCache struct {
	informer cache.SharedIndexInformer
	start    func()
}

// NewPodCache returns a cache that runs until the context ends. It calls changed with the namespace of each pod that
// changes.
func NewPodCache(ctx context.Context, cluster kubernetes.Interface, changed func(namespace string)) (*PodCache, error) {
	informer := coreinformers.NewPodInformer(cluster, metav1.NamespaceAll, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	if err := informer.SetTransform(trim); err != nil {
		return nil, err
	}
	notify := func(item any) {
		if name, err := cache.DeletionHandlingObjectToName(item); err == nil {
			changed(name.Namespace)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(old, now any) {
		a, b := old.(*corev1.Pod), now.(*corev1.Pod)
		if a.UID != b.UID || a.Status.Phase != b.Status.Phase || !maps.Equal(a.Labels, b.Labels) || !slices.Equal(a.Status.PodIPs, b.Status.PodIPs) {
			notify(now)
		}
	}})
	return &PodCache{informer: informer, start: sync.OnceFunc(func() { go informer.RunWithContext(ctx) })}, err
}

// In returns the pods of a namespace, which must not be changed.
func (c *PodCache) In(ctx context.Context, namespace string) ([]*corev1.Pod, error) {
	c.start()
	if !c.informer.HasSynced() && !cache.WaitForCacheSync(ctx.Done(), c.informer.HasSynced) {
		return nil, fmt.Errorf("listing the cluster's pods: %w", ctx.Err())
	}
	items, err := c.informer.GetIndexer().ByIndex(cache.NamespaceIndex, namespace)
	pods := make([]*corev1.Pod, len(items))
	for i, item := range items {
		pods[i] = item.(*corev1.Pod)
	}
	return pods, err
}

func trim(item any) (any, error) {
	pod, ok := item.(*corev1.Pod)
	if !ok {
		return item, nil
	}
	var ports []corev1.ContainerPort
	for c := range podspec.Containers(&pod.Spec) {
		ports = append(ports, c.Ports...)
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion, Labels: pod.Labels},
		Spec:       corev1.PodSpec{NodeName: pod.Spec.NodeName, HostNetwork: pod.Spec.HostNetwork, Containers: []corev1.Container{{Ports: ports}}},
		Status:     corev1.PodStatus{Phase: pod.Status.Phase, PodIPs: pod.Status.PodIPs, HostIP: pod.Status.HostIP},
	}, nil
}
