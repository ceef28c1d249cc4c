package sandbox

import (
	"context"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/images"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/install"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
)

// Offline gives a bare sandbox, and a release's clusterctl configuration, what clusterctl init would fetch from the internet.
func (s Sandbox) Offline(ctx context.Context, config string) error {
	cache, err := parts.OpenHere(s.Progress)
	if err != nil {
		return err
	}
	d, err := s.running()
	if err != nil {
		return err
	}
	cluster, err := kube.Connect(d.Kubeconfig())
	if err != nil {
		return err
	}
	if err := (install.Installer{Dir: s.Dir, Cache: cache}).StandIn(ctx, cluster, config); err != nil {
		return err
	}
	core, err := images.Core(ctx, cache)
	if err != nil {
		return err
	}
	return s.Provide(ctx, cache, []ociimage.Image{core})
}
