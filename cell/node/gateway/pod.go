package gateway

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (c *Connection) livePod(ctx context.Context) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := c.gateway.Live.Get(ctx, client.ObjectKey{Namespace: c.Pod.Namespace, Name: c.Pod.Name}, pod); err != nil {
		return nil, err
	}
	if pod.UID != c.Pod.UID {
		return nil, apierrors.NewNotFound(corev1.Resource("pods"), c.Pod.Name)
	}
	return pod, nil
}

func (c *Connection) getPod(ctx context.Context, _ []byte) (runtime.Object, error) {
	pod, err := c.livePod(ctx)
	if err != nil {
		return nil, err
	}
	return c.podForKubelet(pod), nil
}

func (c *Connection) deletePod(ctx context.Context, _ []byte) (runtime.Object, error) {
	pod, err := c.livePod(ctx)
	if err != nil {
		return nil, err
	}
	if pod.DeletionTimestamp == nil {
		return nil, forbidden("a cell may only complete the deletion of its pod")
	}
	return c.podForKubelet(pod), c.gateway.Client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
}

// patchStatus applies the cell's patch in memory and checks the result, so that only a valid status reaches the API
// server.
func (c *Connection) patchStatus(ctx context.Context, patch []byte) (reply runtime.Object, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pod, err := c.livePod(ctx)
		if err != nil {
			return err
		}
		changed := pod.DeepCopy()
		if changed.Status, err = applyStatusPatch(c.podForKubelet(pod).Status, patch); err != nil {
			return apierrors.NewBadRequest(err.Error())
		}
		if err := c.checkStatus(pod, changed); err != nil {
			return err
		}
		capResources(pod, changed)
		c.setPodIP(changed)
		if !equality.Semantic.DeepEqual(changed.Status, pod.Status) {
			// The cost depends on the pod's size, because etcd stores the whole pod however small the change.
			if err := c.calls.WaitN(ctx, min(changed.Size()/bytesPerCall, c.calls.Burst())); err != nil {
				return err
			}
			err = c.gateway.Client.Status().Patch(ctx, changed, client.MergeFromWithOptions(pod, client.MergeFromWithOptimisticLock{}))
		}
		reply = c.podForKubelet(changed)
		return err
	})
	return reply, err
}
