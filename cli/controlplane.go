package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

// openControlPlane returns a tenant that has a NestedControlPlane.
func (a *app) openControlPlane(ctx context.Context, name string) (client.Client, *tenant, error) {
	super, t, err := a.openTenant(ctx, name)
	if err == nil && t.controlPlane.UID == "" {
		err = fmt.Errorf("tenant %q has no NestedControlPlane", name)
	}
	return super, t, err
}

// changeControlPlane patches what change alters, and returns the client that it used.
func (a *app) changeControlPlane(ctx context.Context, name string, change func(*controlplanev1.NestedControlPlane) error) (client.Client, error) {
	super, t, err := a.openControlPlane(ctx, name)
	if err != nil {
		return nil, err
	}
	changed := t.controlPlane.DeepCopy()
	if err := change(changed); err != nil {
		return nil, err
	}
	return super, super.Patch(ctx, changed, client.MergeFrom(&t.controlPlane))
}

// awaitControlPlane looks at the status once that is about the present spec.
func (a *app) awaitControlPlane(ctx context.Context, super client.Reader, key client.ObjectKey, goal string, o waitOptions,
	look func(*controlplanev1.NestedControlPlane) (outlook, error),
) error {
	return a.await(ctx, goal, o.timeout, func(ctx context.Context) (outlook, error) {
		t, err := readTenant(ctx, super, key)
		if err != nil {
			return outlook{}, err
		}
		switch cp := &t.controlPlane; {
		case !t.exists() || t.cluster.DeletionTimestamp != nil:
			return outlook{}, errGone
		case cp.Status.ObservedGeneration != cp.Generation:
			return outlook{obstacle: "the NestedControlPlane's spec has not been taken up; is it paused, and is the provider's manager running?"}, nil
		default:
			return look(cp)
		}
	})
}

// fault returns what is wrong with a control plane, beyond that it is on its way.
func fault(cp *controlplanev1.NestedControlPlane) string {
	reason := conditions.GetReason(cp, controlplanev1.ReadyCondition)
	if slices.Contains(consequences, reason) || reason == controlplanev1.RestoringReason {
		return ""
	}
	return conditions.GetMessage(cp, controlplanev1.ReadyCondition)
}

// waitingAt is the outlook of something that is in a phase.
func waitingAt(phase, message string) outlook {
	line := because(cmp.Or(phase, "Pending"), message)
	return outlook{lines: []string{line}, obstacle: line}
}
