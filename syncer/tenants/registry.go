package tenants

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/cluster-api/util"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networkpolicy"
)

// overLimitRetry is how long a tenant that has too much is left alone.
const overLimitRetry = time.Minute

// Registry reconciles the NestedClusters of one shard.
type Registry struct {
	Directory
	// Live reads past the cache.
	Live   client.Reader
	Engine *engine.Engine
	// Kinds returns what is synced for a tenant.
	Kinds func(engine.Settings) []engine.Controller
	Scope daemon.Scope
	Shard string
	// Namespace is the provider's, where the shards' leases are.
	Namespace string
	// LoadTargets, if set, returns nil once the engine knows which targets there are.
	LoadTargets func(context.Context) error
	// Survey and Probe, if set, give the NetworkIsolated condition.
	Survey *netpol.AddressWatcher
	Probe  *networkpolicy.Probe

	wake     func(ctrl.Request)
	mu       sync.Mutex
	sessions map[ctrl.Request]*session
}

type session struct {
	tenant *engine.Session
	// inputs is a digest of all that the session was started with.
	inputs string
	// began and counted are when the session started and when its usage was last taken.
	began, counted time.Time
	// stray is a pod's address that counts as outside the super cluster.
	stray string
	// overLimit is why the session has ended, and retryAt when the next may start.
	overLimit error
	retryAt   time.Time
}

// Reconcile starts, restarts or ends a tenant's session, and reports on it.
func (r *Registry) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	if r.LoadTargets != nil {
		if err := r.LoadTargets(ctx); err != nil {
			return ctrl.Result{}, err
		}
	}
	nc := &infrav1.NestedCluster{}
	if err := r.Get(ctx, request.NamespacedName, nc); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	} else if err != nil || !r.Scope.Has(nc) || nc.Spec.TenantID == "" {
		r.disconnect(request)
		return ctrl.Result{}, nil
	}
	reconcile := r.reconcile
	if nc.Labels[keys.Shard] != r.Shard {
		reconcile = r.handOver
	}
	result, err := reconcile(ctx, request, nc)
	if apierrors.IsConflict(err) {
		return ctrl.Result{}, nil // The newer object's event follows.
	}
	return result, err
}

func (r *Registry) reconcile(ctx context.Context, request ctrl.Request, nc *infrav1.NestedCluster) (ctrl.Result, error) {
	owner, err := r.owner(ctx, nc.Spec.TenantID)
	if err != nil {
		return ctrl.Result{}, err
	}
	duplicate := owner != nil && owner.UID != nc.UID
	if nc.Status.Shard.Name != r.Shard && !duplicate {
		r.disconnect(request)
		return r.takeOver(ctx, nc)
	}
	cluster, err := util.GetOwnerCluster(ctx, r, nc.ObjectMeta)
	if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	// Without our finalizer, which cannot be added any more, nothing would remove what is made for it.
	if retained.Ending(nc, cluster) || nc.DeletionTimestamp != nil && !controllerutil.ContainsFinalizer(nc, keys.SyncerFinalizer) {
		r.disconnect(request)
		return r.teardown(ctx, nc, cluster, duplicate)
	}
	if changed := nc.DeepCopy(); controllerutil.AddFinalizer(changed, keys.SyncerFinalizer) {
		return ctrl.Result{}, r.Patch(ctx, changed, lockedPatch(nc))
	}

	settings, config, err := r.resolve(ctx, nc)
	settings.Arriving = nc.Status.Shard.Arriving
	if duplicate {
		err = blocked(infrav1.DuplicateTenantIDReason, "spec.tenantID belongs to another NestedCluster; create this one again without it")
	}
	var current *session
	if err == nil {
		current, err = r.connect(request, settings, config)
	}
	if o := (*obstacle)(nil); errors.As(err, &o) {
		if err := r.storeProgress(ctx, nc, r.session(request)); err != nil {
			return ctrl.Result{}, err
		}
		if r.disconnect(request); o.reason == infrav1.AsleepReason {
			return r.sleep(ctx, nc, settings, o.message)
		}
		return ctrl.Result{}, r.report(ctx, nc, nil, o.reason, o.message, nc.Status.Usage)
	} else if err != nil {
		return ctrl.Result{}, err
	}
	if current.overLimit == nil && errors.Is(current.tenant.Health(), engine.ErrOverLimit) {
		// Only the reason is kept, so that the caches go.
		r.disconnect(request)
		current = &session{inputs: current.inputs, overLimit: current.tenant.Health(), retryAt: time.Now().Add(overLimitRetry)}
		r.keep(request, current)
	}
	if current.overLimit != nil {
		message := fmt.Sprintf("Nothing is synced, as %v. Delete some in the tenant, or raise the limit in its profile", current.overLimit)
		return ctrl.Result{RequeueAfter: time.Until(current.retryAt) + time.Second}, r.report(ctx, nc, nil, infrav1.OverLimitReason, message, nc.Status.Usage)
	}
	if identity := identityOf(current.tenant); identity != string(settings.Identity) {
		return ctrl.Result{}, r.pin(ctx, nc, identity)
	}
	return r.reportHealth(ctx, nc, current)
}

func (r *Registry) session(request ctrl.Request) *session {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sessions[request]
}

func (r *Registry) keep(request ctrl.Request, s *session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sessions[request] = s
}

func (r *Registry) connect(request ctrl.Request, settings engine.Settings, config *rest.Config) (*session, error) {
	inputs := engine.Hash(settings) + engine.Hash([][]byte{config.CAData, config.CertData, config.KeyData, []byte(config.BearerToken)})
	current := r.session(request)
	if current != nil && current.inputs == inputs &&
		(time.Now().Before(current.retryAt) || current.tenant != nil && r.Engine.Tenant(settings.ID) == current.tenant) {
		return current, nil
	}
	r.disconnect(request)
	if last := current.progress(settings.Identity); last != nil && last.Restore == settings.Restore {
		settings.Revision = max(settings.Revision, last.Revision)
	}
	tenant, err := r.Engine.Connect(settings, config, r.Kinds(settings), func() { r.wake(request) })
	if err != nil {
		return nil, blocked(infrav1.InvalidKubeconfigReason, "The Cluster's kubeconfig cannot be used: %v", err)
	}
	current = &session{tenant: tenant, inputs: inputs, began: time.Now()}
	r.keep(request, current)
	return current, nil
}

func (r *Registry) disconnect(request ctrl.Request) {
	r.mu.Lock()
	current, ok := r.sessions[request]
	delete(r.sessions, request)
	r.mu.Unlock()
	if ok && current.tenant != nil && r.Engine.Tenant(current.tenant.ID) == current.tenant {
		r.Engine.Disconnect(current.tenant.ID)
	}
}

func lockedPatch(read *infrav1.NestedCluster) client.Patch {
	return client.MergeFromWithOptions(read, client.MergeFromWithOptimisticLock{})
}
