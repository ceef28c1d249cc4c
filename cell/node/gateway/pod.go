package gateway

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

func (s *Session) livePod(ctx context.Context) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := s.gateway.Live.Get(ctx, client.ObjectKey{Namespace: s.Pod.Namespace, Name: s.Pod.Name}, pod); err != nil {
		return nil, err
	}
	if pod.UID != s.Pod.UID {
		return nil, apierrors.NewNotFound(corev1.Resource("pods"), s.Pod.Name)
	}
	return pod, nil
}

func (s *Session) getPod(ctx context.Context, _ []byte) (runtime.Object, error) {
	pod, err := s.livePod(ctx)
	if err != nil {
		return nil, err
	}
	return shown(pod), nil
}

func (s *Session) deletePod(ctx context.Context, _ []byte) (runtime.Object, error) {
	pod, err := s.livePod(ctx)
	if err != nil {
		return nil, err
	}
	if pod.DeletionTimestamp == nil {
		return nil, forbidden("a cell may only complete the deletion of its pod")
	}
	return shown(pod), s.gateway.Client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
}

// patchStatus applies the patch here, so that only its effect on the status reaches the API server.
func (s *Session) patchStatus(ctx context.Context, patch []byte) (reply runtime.Object, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pod, err := s.livePod(ctx)
		if err != nil {
			return err
		}
		changed := pod.DeepCopy()
		if changed.Status, err = patched(pod.Status, patch); err != nil {
			return apierrors.NewBadRequest(err.Error())
		}
		if err := s.checkStatus(pod, changed); err != nil {
			return err
		}
		if !equality.Semantic.DeepEqual(changed.Status, pod.Status) {
			err = s.gateway.Client.Status().Patch(ctx, changed, client.MergeFromWithOptions(pod, client.MergeFromWithOptimisticLock{}))
		}
		reply = shown(changed)
		return err
	})
	return reply, err
}

func patched(status corev1.PodStatus, patch []byte) (corev1.PodStatus, error) {
	var pod corev1.Pod
	content, err := json.Marshal(corev1.Pod{Status: status})
	if err == nil {
		content, err = strategicpatch.StrategicMergePatch(content, patch, pod)
	}
	if err == nil {
		err = json.Unmarshal(content, &pod)
	}
	return pod.Status, err
}

// checkStatus keeps a cell from drawing its Services' traffic, and the API server's proxy, to an address of its choice.
func (s *Session) checkStatus(before, pod *corev1.Pod) error {
	if podspec.Finished(before) && pod.Status.Phase != before.Status.Phase {
		return forbidden("status.phase: the pod has finished")
	}
	own := s.instance.PodIP
	if pod.Spec.HostNetwork {
		own = s.instance.HostIP
	}
	other := func(want string) func(string) bool { return func(ip string) bool { return ip != "" && ip != want } }
	status := &pod.Status
	if other(own)(status.PodIP) || slices.ContainsFunc(status.PodIPs, func(ip corev1.PodIP) bool { return other(own)(ip.IP) }) {
		return forbidden("status.podIPs: the cloud gave this pod %s", own)
	}
	host := other(s.instance.HostIP)
	if host(status.HostIP) || slices.ContainsFunc(status.HostIPs, func(ip corev1.HostIP) bool { return host(ip.IP) }) {
		return forbidden("status.hostIPs: the cloud gave this VM %s", s.instance.HostIP)
	}
	return nil
}
