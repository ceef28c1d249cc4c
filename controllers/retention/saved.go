package retention

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// readSaved returns what is saved under an id, and its Secret. Both are nil if there is none.
func (c *Controller) readSaved(ctx context.Context, from client.Reader, id string) (*retained.Saved, *corev1.Secret, error) {
	stored, err := find[corev1.Secret](ctx, from, retained.SavedKey(c.Namespace, id))
	if stored == nil {
		return nil, nil, err
	}
	saved, err := retained.ReadSaved(stored)
	return saved, stored, err
}

// updateSaved applies a change to the Secret that holds what is saved of a tenant.
func (c *Controller) updateSaved(ctx context.Context, from client.Reader, t *tenant, change func(*retained.Saved) error) error {
	saved, stored, err := c.readSaved(ctx, from, t.id())
	if err != nil {
		return err
	}
	if saved == nil || saved.Namespace != t.nc.Namespace {
		saved = &retained.Saved{Namespace: t.nc.Namespace}
	}
	next := stored.DeepCopy()
	if stored == nil {
		key := retained.SavedKey(c.Namespace, t.id())
		next = &corev1.Secret{}
		next.Namespace, next.Name = key.Namespace, key.Name
	}
	if err := change(saved); err != nil {
		return err
	}
	switch err := saved.Write(next, t.id()); {
	case err != nil:
		return err
	case stored == nil:
		return c.Client.Create(ctx, next, ssa.FieldManager)
	case equality.Semantic.DeepEqual(stored, next):
		return nil
	}
	return c.Client.Update(ctx, next, ssa.FieldManager)
}

// copySecrets adds the tenant's key Secrets to saved. The last copy of a deleted Secret stays.
func (c *Controller) copySecrets(ctx context.Context, from client.Reader, t *tenant, saved *retained.Saved) error {
	if saved.Secrets == nil {
		saved.Secrets = map[string]corev1.Secret{}
	}
	for _, name := range t.secretNames() {
		found, err := find[corev1.Secret](ctx, from, t.key(name))
		if found == nil && err == nil {
			found, err = find[corev1.Secret](ctx, c.Live, t.key(name))
		}
		if err != nil {
			return err
		}
		if found != nil {
			saved.Secrets[name] = corev1.Secret{ObjectMeta: retained.Meta(found), Type: found.Type, Data: found.Data}
		}
	}
	return nil
}
