// Package profiles creates the TenantProfiles that come with the provider.
package profiles

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// Installer creates the shipped TenantProfiles that do not exist. They are not in the components file, because an
// upgrade would then undo an administrator's edits.
type Installer struct {
	Client client.Client
}

// Start implements manager.Runnable. It tries until the profiles exist or the context ends.
func (p Installer) Start(ctx context.Context) error {
	err := wait.PollUntilContextCancel(ctx, 2*time.Second, true, func(ctx context.Context) (bool, error) {
		done := true
		for _, profile := range v1alpha1.ShippedProfiles() {
			if err := p.Client.Create(ctx, profile.DeepCopy()); client.IgnoreAlreadyExists(err) != nil {
				ctrl.Log.Error(err, "Cannot create a shipped TenantProfile", "name", profile.Name)
				done = false
			}
		}
		return done, nil
	})
	if wait.Interrupted(err) {
		return nil
	}
	return err
}
