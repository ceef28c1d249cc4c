package gpu

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

const socketName = "nested-gpu.sock"

// ServePlugin serves a device plugin for the named GPUs until the context ends. dir is the kubelet's device plugin
// directory.
func ServePlugin(ctx context.Context, dir string, names []string) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		// A kubelet clears the directory before it listens.
		kubelet := filepath.Join(dir, filepath.Base(pluginapi.KubeletSocket))
		conn, err := net.Dial("unix", kubelet)
		if err != nil {
			return
		}
		_ = conn.Close()
		if err := serve(ctx, kubelet, names); err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Offering the GPUs")
		}
	}, 50*time.Millisecond)
}

// serve returns when the kubelet has gone.
func serve(ctx context.Context, kubelet string, names []string) error {
	socket := filepath.Join(filepath.Dir(kubelet), socketName)
	_ = os.Remove(socket)
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	disconnected := make(chan struct{})
	server := grpc.NewServer()
	pluginapi.RegisterDevicePluginServer(server, plugin{names: names, disconnect: sync.OnceFunc(func() { close(disconnected) })})
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	conn, err := grpc.NewClient("unix://"+kubelet, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	request := &pluginapi.RegisterRequest{Version: pluginapi.Version, Endpoint: socketName, ResourceName: kind}
	if _, err := pluginapi.NewRegistrationClient(conn).Register(ctx, request); err != nil {
		return err
	}
	select {
	case <-disconnected:
	case <-ctx.Done():
	}
	return nil
}

type plugin struct {
	pluginapi.UnimplementedDevicePluginServer
	names      []string
	disconnect func()
}

func (plugin) GetDevicePluginOptions(context.Context, *pluginapi.Empty) (*pluginapi.DevicePluginOptions, error) {
	return &pluginapi.DevicePluginOptions{}, nil
}

func (p plugin) ListAndWatch(_ *pluginapi.Empty, stream pluginapi.DevicePlugin_ListAndWatchServer) error {
	defer p.disconnect()
	list := &pluginapi.ListAndWatchResponse{}
	for _, name := range p.names {
		list.Devices = append(list.Devices, &pluginapi.Device{ID: name, Health: pluginapi.Healthy})
	}
	if err := stream.Send(list); err != nil {
		return err
	}
	<-stream.Context().Done()
	return nil
}

func (plugin) Allocate(_ context.Context, request *pluginapi.AllocateRequest) (*pluginapi.AllocateResponse, error) {
	response := &pluginapi.AllocateResponse{}
	for _, container := range request.ContainerRequests {
		granted := &pluginapi.ContainerAllocateResponse{}
		for _, name := range container.DevicesIds {
			granted.CdiDevices = append(granted.CdiDevices, &pluginapi.CDIDevice{Name: kind + "=" + name})
		}
		response.ContainerResponses = append(response.ContainerResponses, granted)
	}
	return response, nil
}
