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

func (s *Connection) livePod(ctx context.Context) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := s.gateway.Live.Get(ctx, client.ObjectKey{Namespace: s.Pod.Namespace, Name: s.Pod.Name}, pod); err != nil {
		return nil, err
	}
	if pod.UID != s.Pod.UID {
		return nil, apierrors.NewNotFound(corev1.Resource("pods"), s.Pod.Name)
	}
	return pod, nil
}

func (s *Connection) getPod(ctx context.Context, _ []byte) (runtime.Object, error) {
	pod, err := s.livePod(ctx)
	if err != nil {
		return nil, err
	}
	return s.podForKubelet(pod), nil
}

func (s *Connection) deletePod(ctx context.Context, _ []byte) (runtime.Object, error) {
	pod, err := s.livePod(ctx)
	if err != nil {
		return nil, err
	}
	if pod.DeletionTimestamp == nil {
		return nil, forbidden("a cell may only complete the deletion of its pod")
	}
	return s.podForKubelet(pod), s.gateway.Client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
}

// patchStatus applies the cell's patch in memory and checks the result, so that only a valid status reaches the API
// server.
func (s *Connection) patchStatus(ctx context.Context, patch []byte) (reply runtime.Object, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pod, err := s.livePod(ctx)
		if err != nil {
			return err
		}
		changed := pod.DeepCopy()
		if changed.Status, err = applyStatusPatch(s.podForKubelet(pod).Status, patch); err != nil {
			return apierrors.NewBadRequest(err.Error())
		}
		if err := s.checkStatus(pod, changed); err != nil {
			return err
		}
		capResources(pod, changed)
		s.setPodIP(changed)
		if !equality.Semantic.DeepEqual(changed.Status, pod.Status) {
			// The cost depends on the pod's size, because etcd stores the whole pod however small the change.
			if err := s.calls.WaitN(ctx, min(changed.Size()/bytesPerCall, s.calls.Burst())); err != nil {
				return err
			}
			err = s.gateway.Client.Status().Patch(ctx, changed, client.MergeFromWithOptions(pod, client.MergeFromWithOptimisticLock{}))
		}
		reply = s.podForKubelet(changed)
		return err
	})
	return reply, err
}
