// Package reconciler holds what the reconcilers of the control plane are built on.
package reconciler

import (
	"context"

	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Base holds the clients and settings that every controller of the control plane needs.
type Base struct {
	ssa.Writer
	Events events.EventRecorder
	Clock  clock.PassiveClock
	// Scope selects the objects to reconcile.
	Scope daemon.Scope
	// Concurrency is how many objects of one kind are reconciled at once.
	Concurrency int
	// OwnNamespace is the provider's namespace.
	OwnNamespace string
	// AgentImage is the image of task pods.
	AgentImage string
	// Build identifies this release of the provider.
	Build string
}

// PatchStatus writes a status under an optimistic lock, and succeeds if the object is gone.
func (r Base) PatchStatus(ctx context.Context, before, obj client.Object) error {
	return client.IgnoreNotFound(ssa.PatchStatus(ctx, r.Client, before, obj))
}
