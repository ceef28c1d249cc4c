package load

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// Delete deletes the pods that Work has left in the targets, with so many clients in each and the default grace period.
// It returns the seconds from its own start until a watch showed each pod gone.
func Delete(ctx context.Context, clients int, targets ...Target) (Distribution, error) {
	began, seconds := time.Now(), make([][]float64, len(targets))
	group, ctx := errgroup.WithContext(ctx)
	for i, target := range targets {
		group.Go(func() error {
			return target.deleteAll(ctx, clients, func() { seconds[i] = append(seconds[i], time.Since(began).Seconds()) })
		})
	}
	err := group.Wait()
	return Sorted(slices.Concat(seconds...)), err
}

func (t Target) deleteAll(ctx context.Context, clients int, gone func()) error {
	group, ctx := errgroup.WithContext(ctx)
	standing, changes, err := t.listAndWatch(ctx, runLabel)
	if err != nil {
		return err
	}
	defer changes.Stop()
	group.SetLimit(1 + clients)
	group.Go(func() error {
		return await(ctx, changes, len(standing), func(change watch.EventType, _ *corev1.Pod) bool {
			if change == watch.Deleted {
				gone()
			}
			return change == watch.Deleted
		})
	})
	for _, pod := range standing {
		group.Go(func() error { return t.API.Pods(t.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{}) })
	}
	return group.Wait()
}
