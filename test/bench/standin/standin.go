// Package standin does the least of a kubelet's and a controller manager's work that lets pods start and end, at the least
// cost. Each function returns at once, and its work goes on until the context ends.
package standin

import (
	"context"

	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// workers is enough that no pod waits for another's request, as real nodes work side by side.
const workers = 32

// reconcile calls act with each of the informer's objects when that changes, and again after an error.
func reconcile[T any](ctx context.Context, informer cache.SharedIndexInformer, act func(T) error) error {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedItemBasedRateLimiter[string]())
	context.AfterFunc(ctx, queue.ShutDown)
	enqueue := func(obj any) {
		if name, err := cache.ObjectToName(obj); err == nil {
			queue.Add(name.String())
		}
	}
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, obj any) { enqueue(obj) }}); err != nil {
		return err
	}
	go informer.RunWithContext(ctx)
	for range workers {
		go func() {
			for key, ended := queue.Get(); !ended; key, ended = queue.Get() {
				obj, exists, _ := informer.GetStore().GetByKey(key)
				if exists && act(obj.(T)) != nil {
					queue.AddRateLimited(key)
				} else {
					queue.Forget(key)
				}
				queue.Done(key)
			}
		}()
	}
	return nil
}
