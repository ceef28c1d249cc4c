package ssa

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// These patches carry the resourceVersion that was read, so a decision that was made on a stale read fails with a
// conflict. Cluster API's patch helper does that only for conditions.

// Patch sends the changes from before to obj, if there are any, and fills obj with the server's object.
func Patch(ctx context.Context, c client.Writer, before, obj client.Object) error {
	if equality.Semantic.DeepEqual(before, obj) {
		return nil
	}
	return c.Patch(ctx, obj, lockedMergeFrom(before), FieldManager)
}

// PatchStatus is Patch for the status subresource.
func PatchStatus(ctx context.Context, c client.StatusClient, before, obj client.Object) error {
	if equality.Semantic.DeepEqual(before, obj) {
		return nil
	}
	if err := c.Status().Patch(ctx, obj, lockedMergeFrom(before), FieldManager); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	return nil
}

// Annotate patches the annotations that change alters. It leaves obj as it was read, and succeeds if the object no
// longer exists.
func Annotate(ctx context.Context, c client.Writer, obj client.Object, change func(annotations map[string]string)) error {
	annotations := labels.Merge(nil, obj.GetAnnotations())
	change(annotations)
	changed := obj.DeepCopyObject().(client.Object)
	changed.SetAnnotations(annotations)
	// Without the lock, a patch that removes the last annotation would also remove any that were added since.
	return client.IgnoreNotFound(Patch(ctx, c, obj, changed))
}

func lockedMergeFrom(before client.Object) client.Patch {
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
}
