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

// recheckPeriod is how often the controllers check what no watch reports: the syncer's rights, and Secrets that others made.
const recheckPeriod = time.Minute

// syncedCRD is one of the profile's custom kinds, in one session.
type syncedCRD struct {
	infrav1.CustomKind
	// key is that of its CRD.
	key engine.Key
	// served is set while both sides serve the kind. Otherwise its caches prove nothing.
	served atomic.Bool
}

// Controllers returns, for one session, a controller for each CRD, which keeps that CRD in the tenant. It adds the
// controller of the CRD's objects once both sides serve them, so a CRD that is missing stalls nothing else.
func Controllers(configured []infrav1.CustomKind) []engine.Controller {
	var controllers []engine.Controller
	for _, c := range configured {
		k := &syncedCRD{CustomKind: c, key: engine.Key{Controller: definitions.Kind + " " + c.Name, Name: c.Name}}
		changed := engine.EnqueueIfNamed[*definition](c.Name, k.key)
		controllers = append(controllers, engine.Controller{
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
	return controllers
}

func (k *syncedCRD) carried() []string {
	var kinds []string
	for _, field := range k.carriedFields() {
		kinds = append(kinds, string(field.Type))
	}
	return kinds
}

func (k *syncedCRD) reconcile(ctx context.Context, s *engine.Session, _ engine.Key) error {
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

// prepare makes the tenant serve the kind, and returns the controller of its objects.
func (k *syncedCRD) prepare(ctx context.Context, s *engine.Session) (engine.Controller, error) {
	source, ok := definitions.In(s.Super).Get("", k.Name)
	switch {
	case !ok:
		// With no CRD there are no copies that could need a Secret.
		s.Controllers.Release(k.key.Controller)
		return engine.Controller{}, policy.Refuse("the super cluster has no such CRD")
	case source.DeletionTimestamp != nil:
		return engine.Controller{}, policy.Refuse("the super cluster's CRD is being deleted")
	case !serves(source, k.Version):
		return engine.Controller{}, policy.Refuse("the super cluster's CRD does not serve the version %s", k.Version)
	case unestablished(source) != "":
		return engine.Controller{}, fmt.Errorf("%w for the super cluster to accept the CRD: %s", engine.ErrWait, unestablished(source))
	}
	r := resource{
		GroupVersionResource: schema.GroupVersionResource{Group: source.Spec.Group, Version: k.Version, Resource: source.Spec.Names.Plural},
		Kind:                 source.Spec.Names.Kind,
	}
	if err := r.Check(ctx, s.Super); apierrors.IsForbidden(err) {
		return engine.Controller{}, policy.Refuse("the syncer has no right to it; grant that in a ClusterRole labelled nested.cluster.x-k8s.io/aggregate-to-syncer=true")
	} else if err != nil {
		return engine.Controller{}, fmt.Errorf("listing it in the super cluster: %w", err)
	}
	if err := k.define(ctx, s, source); err != nil {
		return engine.Controller{}, err
	}
	if source.Spec.Scope == apiextensionsv1.ClusterScoped {
		return k.clusterScopedController(r), nil
	}
	return isolated(r, k.namespacedController(r)), nil
}

func (k *syncedCRD) define(ctx context.Context, s *engine.Session, source *definition) error {
	tenantCRDs := definitions.In(s.Tenant)
	if own, ok := tenantCRDs.Get("", k.Name); ok && !translate.IsManaged(own) {
		return definitions.Report(ctx, s, own, policy.Refuse(
			"the tenant has a CRD %s of its own, so its objects stay in the tenant; delete it to get the super cluster's", k.Name))
	}
	crd, err := tenantCRDs.Put(ctx, tenantDefinition(source, k.Version), fillDefinition)
	if err != nil {
		return fmt.Errorf("copying the CRD into the tenant: %w", err)
	}
	if why := unestablished(crd); why != "" {
		return fmt.Errorf("%w for the tenant to accept the CRD: %s", engine.ErrWait, why)
	}
	return nil
}

func (k *syncedCRD) whileServed(objects engine.Controller) engine.Controller {
	reconcile := objects.Reconcile
	objects.Reconcile = func(ctx context.Context, s *engine.Session, key engine.Key) error {
		if !k.served.Load() {
			return fmt.Errorf("%w for both sides to serve %s", engine.ErrWait, k.Name)
		}
		return reconcile(ctx, s, key)
	}
	return objects
}
