package sandbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/images"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
)

// AddReleases gives a running sandbox the control planes of further versions of Kubernetes, or with none named of all.
func (s Sandbox) AddReleases(ctx context.Context, versions []string) error {
	cache, err := parts.OpenHere(s.Progress)
	if err != nil {
		return err
	}
	// A build takes minutes.
	if _, err := s.running(); err != nil {
		return err
	}
	if len(versions) == 0 {
		versions = []string{parts.Oldest.Version, parts.Newest.Version}
	}
	known := append([]parts.Kubernetes{parts.Oldest, parts.Newest}, parts.Releases...)
	for _, version := range versions {
		i := slices.IndexFunc(known, func(k parts.Kubernetes) bool { return k.Version == version })
		if i < 0 {
			return fmt.Errorf("%q is not pinned: choose %s or %s, or bring the published images in with load", version, parts.Oldest.Version, parts.Newest.Version)
		}
		built, err := images.ControlPlane(ctx, cache, known[i])
		if err != nil {
			return err
		}
		if err := s.Provide(ctx, cache, built); err != nil {
			return err
		}
	}
	return nil
}
