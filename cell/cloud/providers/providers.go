// Package providers opens whichever cloud a class names.
package providers

import (
	"context"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/aws"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/gce"
)

// Open returns a client for the class's cloud.
func Open(ctx context.Context, settings cloud.Settings) (cloud.Cloud, error) {
	if settings.Class.Spec.GCE != nil {
		return gce.Open(ctx, settings)
	}
	return aws.Open(ctx, settings)
}
