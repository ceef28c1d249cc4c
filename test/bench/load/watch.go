package load

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// listAndWatch returns the pods that a label selector matches, and their changes from then on.
func (t Target) listAndWatch(ctx context.Context, selector string) ([]corev1.Pod, watch.Interface, error) {
	pods := t.API.Pods(t.Namespace)
	list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, nil, err
	}
	changes, err := watchtools.NewRetryWatcherWithContext(ctx, list.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.LabelSelector = selector
			return pods.Watch(ctx, o)
		},
	})
	return list.Items, changes, err
}

// await returns when so many changes have counted.
func await(ctx context.Context, changes watch.Interface, pods int, counts func(watch.EventType, *corev1.Pod) bool) error {
	for done := 0; done < pods; {
		change, open := <-changes.ResultChan()
		pod, ok := change.Object.(*corev1.Pod)
		if !open || !ok {
			return fmt.Errorf("the watch ended after %d of %d pods: %v, %w", done, pods, change.Object, context.Cause(ctx))
		}
		if counts(change.Type, pod) {
			done++
		}
	}
	return nil
}
