package ssa

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// Apply makes sure that every field which obj sets has that value, and then fills obj with the server's object. Fields
// that only others set are kept. Nothing is sent when nothing differs.
func (w Writer) Apply(ctx context.Context, owner, obj client.Object) error {
	live, err := w.Find(ctx, owner, obj)
	if err != nil {
		return err
	}
	want, err := w.intent(owner, obj)
	if err != nil {
		return err
	}
	if live != nil {
		live.GetObjectKind().SetGroupVersionKind(want.GroupVersionKind())
		have, err := runtime.DefaultUnstructuredConverter.ToUnstructured(live)
		if err != nil {
			return err
		}
		if covers(have, want.Object) {
			return runtime.DefaultUnstructuredConverter.FromUnstructured(have, obj)
		}
		want.SetUID(live.GetUID()) // It must still be the object whose owner was checked.
	}
	if err := w.send(ctx, want, live); err != nil {
		return fmt.Errorf("applying %s %s: %w", want.GetKind(), want.GetName(), err)
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(want.Object, obj)
}

// intent returns what is to be sent. Its hash annotation changes when a field is no longer wanted, which a comparison
// of the wanted fields cannot show.
func (w Writer) intent(owner, obj client.Object) (*unstructured.Unstructured, error) {
	if err := controllerutil.SetControllerReference(owner, obj, w.Client.Scheme()); err != nil {
		return nil, err
	}
	kind, err := w.Client.GroupVersionKindFor(obj)
	if err != nil {
		return nil, err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, err
	}
	delete(fields, "status")
	hash, err := Hash(fields)
	if err != nil {
		return nil, err
	}
	want := &unstructured.Unstructured{Object: fields}
	want.SetGroupVersionKind(kind)
	annotations.AddAnnotations(want, map[string]string{keys.Hash: hash})
	return want, nil
}

func (w Writer) send(ctx context.Context, want *unstructured.Unstructured, live client.Object) error {
	err := w.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(want), FieldManager, client.ForceOwnership)
	if live == nil || !apierrors.IsInvalid(err) {
		return err
	}
	// Merging our list items with edited ones can be invalid: a renumbered port and ours have one name. A merge patch
	// replaces the spec's lists as a whole.
	patch, marshalErr := json.Marshal(map[string]any{"spec": want.Object["spec"], "metadata": map[string]any{"uid": live.GetUID()}})
	if marshalErr != nil || w.Client.Patch(ctx, want.DeepCopy(), client.RawPatch(types.MergePatchType, patch), FieldManager) != nil {
		return err
	}
	return w.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(want), FieldManager, client.ForceOwnership)
}

// covers reports whether the JSON value have holds all of want. It may have more fields and more objects in a list,
// from defaults and from other writers. A selector and a list of plain values mean something else with any addition.
func covers(have, want any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		have, ok := have.(map[string]any)
		if !ok {
			return false
		}
		for key, value := range want {
			if !covers(have[key], value) || (key == "selector" && !covers(value, have[key])) {
				return false
			}
		}
		return true
	case []any:
		have, _ := have.([]any)
		for _, item := range want {
			if _, isObject := item.(map[string]any); !isObject {
				return reflect.DeepEqual(have, want)
			}
			if !slices.ContainsFunc(have, func(candidate any) bool { return covers(candidate, item) }) {
				return false
			}
		}
		return true
	default:
		return have == want
	}
}
