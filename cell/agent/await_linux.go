package agent

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/apimachinery/pkg/util/wait"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	"k8s.io/klog/v2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/agent/config"
)

// startPoll is short, as every wait adds to the pod's start.
const startPoll = 25 * time.Millisecond

// await polls until done returns true. It returns false if the context ends first.
func await(ctx context.Context, interval time.Duration, done func() bool) bool {
	return wait.PollUntilContextCancel(ctx, interval, true, func(context.Context) (bool, error) { return done(), nil }) == nil
}

// withRuntime calls containerd on a new connection, because gRPC backs off on one that has failed.
func withRuntime(call func(*grpc.ClientConn) error) error {
	conn, err := grpc.NewClient("unix://"+config.RuntimeSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return call(conn)
}

func awaitRuntime(ctx context.Context) bool {
	return await(ctx, startPoll, func() bool {
		return withRuntime(func(conn *grpc.ClientConn) error {
			_, err := cri.NewRuntimeServiceClient(conn).Status(ctx, &cri.StatusRequest{})
			return err
		}) == nil
	})
}

// pullEarly pulls an image while the kubelet starts. If that fails, the kubelet pulls it again and reports the error on
// the pod.
func pullEarly(ctx context.Context, image string) {
	if err := pull(ctx, image); err != nil {
		klog.ErrorS(err, "Pulling early", "image", image)
	}
}

func pull(ctx context.Context, image string) error {
	return withRuntime(func(conn *grpc.ClientConn) error {
		images, spec := cri.NewImageServiceClient(conn), &cri.ImageSpec{Image: image}
		status, err := images.ImageStatus(ctx, &cri.ImageStatusRequest{Image: spec})
		if err == nil && status.GetImage() == nil {
			_, err = images.PullImage(ctx, &cri.PullImageRequest{Image: spec})
		}
		return err
	})
}
