package pod

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/token"
)

// checkStored refuses a copy that is still held, and has lost a security field.
func checkStored(s *engine.Session, original, copied *corev1.Pod) error {
	if started(original) || original.DeletionTimestamp != nil || copied.DeletionTimestamp != nil || token.Exists(s, original) {
		return nil
	}
	if copied.Spec.NodeName != "" && !podtranslate.Held(copied) {
		return nil // It has no security field, or is from an earlier release and may be running.
	}
	return podtranslate.CheckSecurity(s.Settings, original, copied)
}

// checkBeforeCreate refuses a copy that is about to lose a field. A pod's first copy needs no dry run, as checkStored sees it
// before it can start. A later copy would be created and withdrawn for ever, or find its Secret already there.
func checkBeforeCreate(ctx context.Context, s *engine.Session, original, copied *corev1.Pod) error {
	if err := resources.Pods.In(s.Tenant).CheckKnown(ctx, original); err != nil {
		return err
	}
	first := !refused(original) && !started(original) && !token.Exists(s, original)
	if first || !podtranslate.HasSecurityFields(&copied.Spec) {
		return nil
	}
	stored, err := resources.Pods.In(s.Super).DryRunCreate(ctx, copied)
	if err != nil {
		return client.IgnoreAlreadyExists(err) // The real request finds out whose pod has the name.
	}
	return podtranslate.CheckSecurity(s.Settings, original, stored)
}

// checkEphemeralContainer is checkBeforeCreate for an ephemeral container, which nothing can hold back once it is stored.
func checkEphemeralContainer(ctx context.Context, s *engine.Session, original, copied, debugged *corev1.Pod) error {
	if err := resources.Pods.In(s.Tenant).CheckKnown(ctx, original); err != nil {
		return err
	}
	stored, err := resources.Pods.In(s.Super).DryRunPatchItems(ctx, copied, debugged, "ephemeralcontainers")
	if err != nil {
		return err
	}
	return podtranslate.CheckKept(&debugged.Spec, &stored.Spec)
}
