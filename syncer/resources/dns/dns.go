// Package dns runs a tenant's CoreDNS in the super cluster, where the tenant cannot delete it.
package dns

import (
	"context"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networkpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/token"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// DefaultImage is the CoreDNS that runs unless another is named.
const DefaultImage = "registry.k8s.io/coredns/coredns:v1.13.2"

// tokenTTL is long because CoreDNS must keep answering while the syncer is down. The token is renewed daily.
const tokenTTL = 30 * 24 * 60 * 60

var (
	// Key is the controller's only key.
	Key = engine.Key{Controller: "DNS"}
	// name is that of the Deployment, and of its ServiceAccount, ConfigMap and Secret.
	name = mapping.Own("dns")

	// Deployments are those of the tenants' CoreDNS.
	Deployments = engine.Resource[*appsv1.Deployment]{
		GroupVersionResource: appsv1.SchemeGroupVersion.WithResource("deployments"), Kind: "Deployment",
	}
)

// coreDNS runs one image for each tenant.
type coreDNS struct {
	image string
	// mayStart is asked while no replica is available.
	mayStart func(context.Context, *engine.Session) error
}

// Controller returns the controller that keeps a tenant's DNS running. The tenant is ready only while its DNS answers.
// Like any pod, CoreDNS starts only once the cluster is known to isolate the tenant.
func Controller(image string) engine.Controller {
	return coreDNS{image: image, mayStart: networkpolicy.CheckIsolation}.controller()
}

// ProbeServerController is like Controller, for a cluster whose isolation is probed by querying this CoreDNS. There CoreDNS
// must start before the result is known.
func ProbeServerController(image string) engine.Controller {
	return coreDNS{image: image, mayStart: func(context.Context, *engine.Session) error { return nil }}.controller()
}

func (d coreDNS) controller() engine.Controller {
	return engine.Controller{
		Name:     Key.Controller,
		Required: []engine.Key{Key},
		Reads:    []engine.CacheRef{networkpolicy.Policies.TenantCache(), networkpolicy.Policies.SuperCache(), resources.Services.SuperCache()},
		Watches: []engine.Watch{
			resources.ServiceAccounts.WatchTenant(engine.EnqueueIfNamed[*corev1.ServiceAccount](account, Key)),
			roles.WatchTenant(engine.EnqueueIfNamed[*rbacv1.ClusterRole](role, Key)),
			bindings.WatchTenant(engine.EnqueueIfNamed[*rbacv1.ClusterRoleBinding](role, Key)),
			resources.ServiceAccounts.WatchSuper(engine.EnqueueIfNamed[*corev1.ServiceAccount](name, Key)),
			resources.ConfigMaps.WatchSuper(engine.EnqueueIfNamed[*corev1.ConfigMap](name, Key)),
			resources.Secrets.WatchSuper(engine.EnqueueIfNamed[*corev1.Secret](name, Key)),
			Deployments.WatchSuper(func(s *engine.Session, _ engine.Change[*appsv1.Deployment]) { s.Enqueue(Key) }),
			resources.PriorityClasses.WatchSuper(engine.EnqueueIfNamed[*schedulingv1.PriorityClass](names.TenantDNSPriority, Key)),
			resources.Services.WatchTenant(serviceChanged),
		},
		Reconcile: d.reconcile,
	}
}

// Answers reports whether the tenant's DNS runs in the session's cluster, which shows that pods there can reach the
// tenant's API server.
func Answers(s *engine.Session) bool {
	running, ok := Deployments.In(s.Super).Get(s.Namespace(metav1.NamespaceSystem), name)
	return ok && availability(running) == nil
}

func (d coreDNS) reconcile(ctx context.Context, s *engine.Session, _ engine.Key) error {
	namespace, err := s.SuperNamespace(ctx, metav1.NamespaceSystem)
	if err != nil {
		return err
	}
	if err := networkpolicy.Ensure(ctx, s, metav1.NamespaceSystem); err != nil {
		return err
	}
	identity, err := grantAccess(ctx, s)
	if err != nil {
		return err
	}
	meta := func() metav1.ObjectMeta { return s.OwnMeta(metav1.NamespaceSystem, name) }

	secret := token.Secret{Meta: meta(), Account: account, Tokens: map[string]authenticationv1.TokenRequestSpec{
		"token": {ExpirationSeconds: new(int64(tokenTTL))},
	}}
	// A token dies with its ServiceAccount.
	secret.Meta.Annotations[keys.Name] = string(identity.UID)
	if err := secret.Keep(ctx, s, Key); err != nil {
		return err
	}
	if _, err := resources.ServiceAccounts.In(s.Super).Put(ctx, &corev1.ServiceAccount{ObjectMeta: meta()}, nil); err != nil {
		return err
	}
	hosts, err := sharedHosts(ctx, s)
	if err != nil {
		return err
	}
	files, err := configuration(s.Settings, s.Tenant.CA(), hosts)
	if err != nil {
		return err
	}
	_, err = resources.ConfigMaps.In(s.Super).Put(ctx, &corev1.ConfigMap{ObjectMeta: meta(), Data: files},
		func(existing, want *corev1.ConfigMap) { existing.Data = want.Data })
	if err != nil {
		return err
	}
	if !Answers(s) {
		if err := d.mayStart(ctx, s); err != nil {
			return err
		}
	}
	if err := wake(ctx, s, namespace.Name); err != nil {
		return err
	}
	// A running CoreDNS would be slow to see a new file or token, or never see it.
	restartOn := translate.Hash(files) + translate.Hash(identity.UID)
	running, err := Deployments.In(s.Super).Put(ctx, deployment(s.Settings, namespace, d.image, priorityClass(s), restartOn), fillDeployment)
	if err != nil {
		return err
	}
	return availability(running)
}

// priorityClass is empty in a cluster that lacks the provider's class. A pod that named the class there would be refused.
func priorityClass(s *engine.Session) string {
	if _, ok := resources.PriorityClasses.In(s.Super).Get("", names.TenantDNSPriority); ok {
		return names.TenantDNSPriority
	}
	return ""
}

// wake gives the Deployment back the replicas that it had before the tenant slept.
func wake(ctx context.Context, s *engine.Session, namespace string) error {
	stopped, ok := Deployments.In(s.Super).Get(namespace, name)
	if !ok || !metav1.HasAnnotation(stopped.ObjectMeta, keys.Asleep) {
		return nil
	}
	replicas, _ := strconv.ParseInt(stopped.Annotations[keys.Asleep], 10, 32)
	changed := stopped.DeepCopy()
	changed.Spec.Replicas = new(max(int32(replicas), 1))
	delete(changed.Annotations, keys.Asleep)
	_, err := Deployments.In(s.Super).Patch(ctx, stopped, changed)
	return err
}

// fillDeployment leaves the replicas to the admin, and the server's defaults as they are.
func fillDeployment(existing, want *appsv1.Deployment) {
	if existing.Spec.Template.Annotations[keys.Hash] != want.Spec.Template.Annotations[keys.Hash] {
		existing.Spec.Template = want.Spec.Template
	}
}

func availability(d *appsv1.Deployment) error {
	if d.Status.AvailableReplicas > 0 {
		return nil
	}
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return fmt.Errorf("%w for CoreDNS: %s", engine.ErrWait, c.Message)
		}
	}
	return fmt.Errorf("%w for CoreDNS, the Deployment %s/%s of the super cluster", engine.ErrWait, d.Namespace, d.Name)
}
