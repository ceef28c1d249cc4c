package ssa

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// Data is a Secret's content.
type Data = map[string][]byte

// Secret gives a Secret want's metadata and the content that renew makes from its current content, and returns that
// content. The write is conditional on what was read, so a stale cache causes a conflict and never a second set of keys.
func (w Writer) Secret(ctx context.Context, owner client.Object, want *corev1.Secret, renew func(current Data) (Data, error)) (Data, error) {
	found, err := w.Find(ctx, owner, want)
	if err != nil {
		return nil, err
	}
	live, exists := found.(*corev1.Secret)
	if !exists {
		live = want
	}
	next := live.DeepCopy()
	if next.Data, err = renew(live.Data); err != nil {
		return nil, err
	}
	next.Labels = labels.Merge(next.Labels, want.Labels)
	annotations.AddAnnotations(next, want.Annotations)
	if err := controllerutil.SetControllerReference(owner, next, w.Client.Scheme()); err != nil {
		return nil, err
	}
	switch {
	case !exists:
		err = w.Client.Create(ctx, next, FieldManager)
	case !equality.Semantic.DeepEqual(live, next):
		err = w.Client.Update(ctx, next, FieldManager)
	}
	if err != nil {
		return nil, fmt.Errorf("writing Secret %s: %w", want.Name, err)
	}
	return next.Data, nil
}
