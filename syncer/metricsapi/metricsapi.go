// Package metricsapi registers the vn-agent as a tenant's metrics.k8s.io, for as long as the super cluster has that API.
package metricsapi

import (
	"context"
	"errors"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/cache"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

const (
	group, version = "metrics.k8s.io", "v1beta1"
	apiName        = version + "." + group
	roleName       = "nested:metrics-reader"
	// caCheckPeriod is how soon a renewed CA reaches the tenants.
	caCheckPeriod = 5 * time.Minute
)

var (
	key = engine.Key{Controller: "MetricsAPI"}

	apiServices = engine.Resource[*registrationv1.APIService]{
		GroupVersionResource: registrationv1.SchemeGroupVersion.WithResource("apiservices"), Kind: "APIService", Scope: engine.Shared,
	}
	roles = engine.Resource[*rbacv1.ClusterRole]{
		GroupVersionResource: rbacv1.SchemeGroupVersion.WithResource("clusterroles"), Kind: "ClusterRole", OnlyManaged: true,
	}
)

// The engine encodes with client-go's scheme, which may not change once it is in use.
func init() { utilruntime.Must(registrationv1.AddToScheme(scheme.Scheme)) }

// Controller returns the controller that keeps the registration. The file holds the certificates that vouch for the agent.
func Controller(agent node.Agent, caFile string) engine.Controller {
	apiChanged := engine.EnqueueIfNamed[*registrationv1.APIService](apiName, key)
	return engine.Controller{
		Name: key.Controller,
		Watches: []engine.Watch{
			apiServices.WatchSuper(apiChanged),
			apiServices.WatchTenant(apiChanged),
			resources.Services.WatchTenant(engine.EnqueueIfNamed[*corev1.Service](names.TenantMetrics, key)),
			roles.WatchTenant(engine.EnqueueIfNamed[*rbacv1.ClusterRole](roleName, key)),
		},
		Reconcile: func(ctx context.Context, s *engine.Session, _ engine.Key) error {
			if !wanted(s) {
				return unregister(ctx, s)
			}
			ca, err := os.ReadFile(caFile)
			if err != nil {
				return err
			}
			s.EnqueueAfter(key, caCheckPeriod)
			return register(ctx, s, agent, ca)
		},
	}
}

// wanted stays true through an outage of the super cluster's metrics server, during which the agent answers 503.
func wanted(s *engine.Session) bool {
	inSuper, exists := apiServices.In(s.Super).Get("", apiName)
	if !exists {
		return false
	}
	if service, taken := resources.Services.In(s.Tenant).Get(metav1.NamespaceSystem, names.TenantMetrics); taken && !translate.IsManaged(service) {
		return false
	}
	if inTenant, registered := apiServices.In(s.Tenant).Get("", apiName); registered {
		return isSyncers(inTenant)
	}
	return helper.IsAPIServiceConditionTrue(inSuper, registrationv1.Available)
}

// isSyncers is false for a tenant's own metrics server, even one that was applied over the syncer's and kept its label.
func isSyncers(api *registrationv1.APIService) bool {
	service := api.Spec.Service
	return translate.IsManaged(api) && service != nil && service.Namespace == metav1.NamespaceSystem && service.Name == names.TenantMetrics
}

// register writes the APIService last, and unregister deletes it first: one that leads nowhere breaks discovery.
func register(ctx context.Context, s *engine.Session, agent node.Agent, ca []byte) error {
	_, err := resources.Services.In(s.Tenant).Put(ctx, service(agent), func(existing, want *corev1.Service) { existing.Spec = want.Spec })
	if err != nil {
		return err
	}
	if _, err := roles.In(s.Tenant).Put(ctx, role(), func(existing, want *rbacv1.ClusterRole) { existing.Rules = want.Rules }); err != nil {
		return err
	}
	_, err = apiServices.In(s.Tenant).Put(ctx, apiService(agent, ca), func(existing, want *registrationv1.APIService) { existing.Spec = want.Spec })
	return err
}

func unregister(ctx context.Context, s *engine.Session) error {
	if api, exists := apiServices.In(s.Tenant).Get("", apiName); exists && isSyncers(api) {
		// The tenant may be making it its own at this moment.
		if err := apiServices.In(s.Tenant).Delete(ctx, api, client.Preconditions{ResourceVersion: &api.ResourceVersion}); err != nil {
			return err
		}
	}
	return errors.Join(
		remove(ctx, resources.Services.In(s.Tenant), metav1.NamespaceSystem, names.TenantMetrics),
		remove(ctx, roles.In(s.Tenant), "", roleName),
	)
}

func remove[T client.Object](ctx context.Context, store cache.Store[T], namespace, name string) error {
	if obj, exists := store.Get(namespace, name); exists && translate.IsManaged(obj) && obj.GetDeletionTimestamp() == nil {
		return store.Delete(ctx, obj)
	}
	return nil
}
