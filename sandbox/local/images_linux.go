package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/images"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/registry"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// LoadBaseImages puts the images of a bare sandbox in its registry.
func (d Driver) LoadBaseImages(ctx context.Context, cache parts.Cache) error {
	stock, err := images.Base(ctx, cache)
	if err != nil {
		return err
	}
	return d.Provide(ctx, cache, stock)
}

// Provide is Load for images that the next sandbox will want too: it keeps them in the cache.
func (d Driver) Provide(ctx context.Context, cache parts.Cache, images []ociimage.Image) error {
	unlock, err := cache.Lock(ctx, "images")
	if err != nil {
		return err
	}
	defer unlock()
	cached := registry.Store(filepath.Join(cache.Dir, "images"))
	for _, image := range images {
		if err := cached.Put(image); err != nil {
			return err
		}
		if err := registry.Store(d.Dir.Images()).Adopt(cached, image.Tag); err != nil {
			return err
		}
	}
	return errors.Join(cached.Prune(), d.refresh(ctx, images))
}

// Load puts images in the registry. From then on a new container of that name runs the new image, on every node.
func (d Driver) Load(ctx context.Context, images []ociimage.Image) error {
	for _, image := range images {
		if err := registry.Store(d.Dir.Images()).Put(image); err != nil {
			return err
		}
	}
	return d.refresh(ctx, images)
}

func (d Driver) refresh(ctx context.Context, images []ociimage.Image) error {
	var group errgroup.Group
	for _, node := range topology.AllNodes() {
		group.Go(func() error {
			if err := d.refreshNode(ctx, node, images); err != nil {
				return fmt.Errorf("updating the images of %s: %w", node.ID(), err)
			}
			return nil
		})
	}
	return errors.Join(group.Wait(), registry.Store(d.Dir.Images()).Prune())
}

// refreshNode pulls again what the node has an older version of, which imagePullPolicy IfNotPresent never would.
func (d Driver) refreshNode(ctx context.Context, node topology.Node, images []ociimage.Image) error {
	socket := d.Dir.RuntimeSocket(node.ID())
	if _, err := os.Stat(socket); errors.Is(err, fs.ErrNotExist) {
		return nil // The node is booting or dormant, and has no images yet.
	}
	conn, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	runtime := cri.NewImageServiceClient(conn)
	for _, image := range images {
		id, err := image.ConfigName()
		if err != nil {
			return err
		}
		spec := &cri.ImageSpec{Image: image.Tag.Name()}
		var status *cri.ImageStatusResponse
		err = kube.Until(ctx, "containerd", func(ctx context.Context) (err error) {
			status, err = runtime.ImageStatus(ctx, &cri.ImageStatusRequest{Image: spec})
			return err
		})
		if err != nil {
			return err
		}
		if status.GetImage() != nil && status.GetImage().GetId() != id.String() {
			if _, err := runtime.PullImage(ctx, &cri.PullImageRequest{Image: spec}); err != nil {
				return err
			}
		}
	}
	return nil
}
