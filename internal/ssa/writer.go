// Package ssa writes objects on behalf of their owner, by server-side apply or by patch. It writes only on change, and
// never overwrites an object that belongs to someone else.
package ssa

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// FieldManager is the name under which the provider owns fields.
const FieldManager = client.FieldOwner("nested-manager")

// Writer reads and writes owned objects.
type Writer struct {
	// Client reads from a cache.
	Client client.Client
	// Live reads from the API server. The cache lacks objects that the provider did not make, and may lack new ones.
	Live client.Reader
}

// TakenError says that a needed name is that of someone else's object.
type TakenError struct {
	Kind, Name string
}

func (e *TakenError) Error() string {
	return fmt.Sprintf("%s %s exists and does not belong to this control plane", e.Kind, e.Name)
}

// Get reads an object, whoever owns it.
func (w Writer) Get(ctx context.Context, key client.ObjectKey, into client.Object) error {
	err := w.Client.Get(ctx, key, into)
	if apierrors.IsNotFound(err) {
		return w.Live.Get(ctx, key, into)
	}
	return err
}

// Find returns the object that has want's name, or nil if there is none. It fails with a TakenError unless the owner
// controls the object, or nobody does and it has want's control plane label, as after a restore from a backup.
func (w Writer) Find(ctx context.Context, owner metav1.Object, want client.Object) (client.Object, error) {
	kind := reflect.TypeOf(want).Elem()
	live := reflect.New(kind).Interface().(client.Object)
	name := kind.Name()
	if loose, ok := live.(*unstructured.Unstructured); ok {
		loose.SetGroupVersionKind(want.GetObjectKind().GroupVersionKind())
		name = loose.GetKind()
	}
	if err := w.Get(ctx, client.ObjectKeyFromObject(want), live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	label, labelled := live.GetLabels()[keys.ControlPlane]
	orphan := metav1.GetControllerOf(live) == nil && labelled && label == want.GetLabels()[keys.ControlPlane]
	if !orphan && !metav1.IsControlledBy(live, owner) {
		return nil, &TakenError{Kind: name, Name: want.GetName()}
	}
	return live, nil
}

// Hash returns a short digest of a value's JSON form.
func Hash[T any](value T) (string, error) {
	raw, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(raw)
	return hex.EncodeToString(sum[:8]), nil
}

// Remove deletes the object that has obj's name, if the cache has it and the owner controls it.
func (w Writer) Remove(ctx context.Context, owner metav1.Object, obj client.Object) error {
	if err := w.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil || !metav1.IsControlledBy(obj, owner) {
		return client.IgnoreNotFound(err)
	}
	return w.Delete(ctx, obj)
}

// Delete deletes the object, and not a newer one of the same name. It does nothing if the object is already being
// deleted.
func (w Writer) Delete(ctx context.Context, obj client.Object) error {
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	return client.IgnoreNotFound(w.Client.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}))
}
