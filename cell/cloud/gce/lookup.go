package gce

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"regexp"

	"google.golang.org/api/compute/v1"
)

type subnet struct {
	link, network string
	addresses     netip.Prefix
}

func (p *provider) subnet(ctx context.Context, name string) (subnet, error) {
	return p.subnets.Get(ctx, name, func(ctx context.Context, name string) (subnet, error) {
		found, err := p.compute.Subnetworks.Get(p.spec.Project, p.spec.Region, name).Context(ctx).Do()
		if err != nil {
			return subnet{}, p.explain(ctx, "subnetworks.get", err)
		}
		addresses, err := netip.ParsePrefix(found.IpCidrRange)
		if err != nil {
			return subnet{}, fmt.Errorf("the subnetwork %s has no IPv4 range", name)
		}
		return subnet{found.SelfLink, found.Network, addresses}, nil
	})
}

var imageName = regexp.MustCompile(`^(?:projects/([^/]+)/)?global/images/(family/)?([^/]+)$`)

// imageGiB returns the least size of a disk with the image.
func (p *provider) imageGiB(ctx context.Context, id string) (int64, error) {
	return p.images.Get(ctx, id, func(ctx context.Context, id string) (_ int64, err error) {
		parts := imageName.FindStringSubmatch(id)
		if parts == nil {
			return 0, fmt.Errorf("spec.images: %q is not projects/PROJECT/global/images/NAME or .../family/NAME", id)
		}
		var image *compute.Image
		project := cmp.Or(parts[1], p.spec.Project)
		if parts[2] == "" {
			image, err = p.compute.Images.Get(project, parts[3]).Context(ctx).Do()
		} else {
			image, err = p.compute.Images.GetFromFamily(project, parts[3]).Context(ctx).Do()
		}
		if err != nil {
			return 0, p.explain(ctx, "images.get", err)
		}
		return image.DiskSizeGb, nil
	})
}
