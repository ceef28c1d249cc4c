// Package custom syncs the custom resources that a profile names, with no code for any one of them.
package custom

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// recheckPeriod is how often we look at what no watch reports: our own rights, and Secrets that are not ours.
const recheckPeriod = time.Minute

// kind is one custom kind in one session.
type kind struct {
	infrav1.CustomKind
	// key is that of its CRD.
	key engine.Key
	// served is set while both sides serve the kind. Otherwise its caches prove nothing.
	served atomic.Bool
}

// Controllers returns, for one session, a kind that keeps each CRD in the tenant. It attaches the kind of the CRD's objects
// once both sides serve them, so one that is missing stalls nothing else.
func Controllers(configured []infrav1.CustomKind) []engine.Controller {
	var kinds []engine.Controller
	for _, c := range configured {
		k := &kind{CustomKind: c, key: engine.Key{Controller: definitions.Kind + " " + c.Name, Name: c.Name}}
		changed := engine.EnqueueIfNamed[*definition](c.Name, k.key)
		kinds = append(kinds, engine.Controller{
			Name:    k.key.Controller,
			Watches: []engine.Watch{definitions.WatchTenant(changed), definitions.WatchSuper(changed)},
			// The controller that this one adds reads these.
			Reads:      []engine.CacheRef{resources.Secrets.TenantCache(), resources.Secrets.SuperCache()},
			Reconcile:  k.reconcile,
			Reported:   []engine.Key{k.key},
			Background: true,
			Retains:    k.carried(),
		})
	}
	return kinds
}

func (k *kind) carried() []string {
	var kinds []string
	for _, field := range k.carriedFields() {
		kinds = append(kinds, string(field.Type))
	}
	return kinds
}

func (k *kind) reconcile(ctx context.Context, s *engine.Session, _ engine.Key) error {
	objects, err := k.prepare(ctx, s)
	if !apierrors.IsConflict(err) {
		k.served.Store(err == nil)
	}
	if err != nil {
		return err
	}
	if err := s.Controllers.Add(ctx, k.whileServed(objects)); err != nil {
		return err
	}
	s.Controllers.Release(k.key.Controller)
	s.EnqueueAfter(k.key, recheckPeriod)
	return nil
}

// prepare makes the tenant serve the kind, and returns what syncs its objects.
func (k *kind) prepare(ctx context.Context, s *engine.Session) (engine.Controller, error) {
	below, ok := definitions.In(s.Super).Get("", k.Name)
	switch {
	case !ok:
		// With no CRD there are no copies that could need a Secret.
		s.Controllers.Release(k.key.Controller)
		return engine.Controller{}, policy.Refuse("the super cluster has no such CRD")
	case below.DeletionTimestamp != nil:
		return engine.Controller{}, policy.Refuse("the super cluster's CRD is being deleted")
	case !serves(below, k.Version):
		return engine.Controller{}, policy.Refuse("the super cluster's CRD does not serve the version %s", k.Version)
	case unestablished(below) != "":
		return engine.Controller{}, fmt.Errorf("%w for the super cluster to accept the CRD: %s", engine.ErrWait, unestablished(below))
	}
	r := resource{
		GroupVersionResource: schema.GroupVersionResource{Group: below.Spec.Group, Version: k.Version, Resource: below.Spec.Names.Plural},
		Kind:                 below.Spec.Names.Kind,
	}
	if err := r.Check(ctx, s.Super); apierrors.IsForbidden(err) {
		return engine.Controller{}, policy.Refuse("the syncer has no right to it; grant that in a ClusterRole labelled nested.cluster.x-k8s.io/aggregate-to-syncer=true")
	} else if err != nil {
		return engine.Controller{}, fmt.Errorf("listing it in the super cluster: %w", err)
	}
	if err := k.define(ctx, s, below); err != nil {
		return engine.Controller{}, err
	}
	if below.Spec.Scope == apiextensionsv1.ClusterScoped {
		return k.up(r), nil
	}
	return isolated(r, k.down(r)), nil
}

func (k *kind) define(ctx context.Context, s *engine.Session, below *definition) error {
	above := definitions.In(s.Tenant)
	if own, ok := above.Get("", k.Name); ok && !translate.IsManaged(own) {
		return definitions.Report(ctx, s, own, policy.Refuse(
			"the tenant has a CRD %s of its own, so its objects stay in the tenant; delete it to get the super cluster's", k.Name))
	}
	crd, err := above.Put(ctx, tenantDefinition(below, k.Version), fillDefinition)
	if err != nil {
		return fmt.Errorf("copying the CRD into the tenant: %w", err)
	}
	if why := unestablished(crd); why != "" {
		return fmt.Errorf("%w for the tenant to accept the CRD: %s", engine.ErrWait, why)
	}
	return nil
}

func (k *kind) whileServed(objects engine.Controller) engine.Controller {
	reconcile := objects.Reconcile
	objects.Reconcile = func(ctx context.Context, s *engine.Session, key engine.Key) error {
		if !k.served.Load() {
			return fmt.Errorf("%w for both sides to serve %s", engine.ErrWait, k.Name)
		}
		return reconcile(ctx, s, key)
	}
	return objects
}
