package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/await"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// bindTimeout is how long a command waits, without --wait, until the tenant is known by its claim's name.
const bindTimeout = 10 * time.Second

var poolField = field.NewPath("spec", "pool")

// checkPoolFlags refuses the flags whose settings a pool decides.
func checkPoolFlags(flags *pflag.FlagSet) error {
	for _, name := range []string{"profile", "version", "issuer", "scheduler"} {
		if flags.Changed(name) {
			return fmt.Errorf("--%s cannot be used with --pool, whose template decides that setting", name)
		}
	}
	if flags.Changed("tenant-id") {
		return errors.New("--tenant-id cannot be used with --pool, whose tenants have ids of their own")
	}
	return nil
}

// claim creates a TenantClaim, and waits until the manager has given it a tenant.
func (o createOptions) claim(ctx context.Context, f *cmdutil.Factory, key client.ObjectKey) error {
	printer, err := o.printer(f)
	if err != nil {
		return err
	}
	if err := errors.Join(cmdutil.ValidateObjectName(poolField, o.pool), o.validate(), o.wait.Validate()); err != nil {
		return err
	}
	claim := &controlplanev1.TenantClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
		Spec:       controlplanev1.TenantClaimSpec{Pool: o.pool, TTLSeconds: o.ttlSeconds()},
	}
	if f.DryRun == cmdutil.DryRunClient {
		return printer.PrintObj(claim, f.Out)
	}
	super, err := f.SuperClient()
	if err != nil {
		return err
	}
	if err := fitToPool(ctx, super, claim); err != nil {
		return err
	}
	created := claim.DeepCopy()
	if err := createClaim(ctx, super, created); err != nil {
		return err
	}
	if err := printer.PrintObj(claim, f.Out); err != nil || f.DryRun == cmdutil.DryRunServer {
		return err
	}
	deadline := time.Now().Add(o.wait.Timeout)
	if created, err = awaitBinding(ctx, f, o.wait, created); err != nil || !o.wait.Enabled {
		return err
	}
	waiter := f.Waiter(o.wait)
	if conditions.IsTrue(created, controlplanev1.ReadyCondition) {
		waiter.AnnounceReady(key)
		return nil
	}
	f.Notef("The pool %q had no ready tenant, so a new one is starting.", o.pool)
	waiter.Timeout = time.Until(deadline).Round(time.Second)
	return waiter.TenantReady(ctx, super, key)
}

// fitToPool gives a claim its pool's profile, so that the super cluster checks the user's right to use it.
func fitToPool(ctx context.Context, super client.Reader, claim *controlplanev1.TenantClaim) error {
	pool := &controlplanev1.TenantPool{}
	err := super.Get(ctx, client.ObjectKey{Namespace: claim.Namespace, Name: claim.Spec.Pool}, pool)
	if apierrors.IsNotFound(err) {
		return field.Invalid(poolField, claim.Spec.Pool, fmt.Sprintf("there is no such TenantPool; 'kubectl get tenantpools -n %s' lists them", claim.Namespace))
	}
	if err != nil {
		return err
	}
	claim.Spec.Profile, claim.Labels = pool.Spec.Template.Spec.Profile, watchLabel(pool)
	return pool.CheckClaim(claim)
}

// watchLabel returns the label by which the manager that serves an object also serves a claim.
func watchLabel(of client.Object) map[string]string {
	if filter, ok := of.GetLabels()[clusterv1.WatchLabel]; ok {
		return map[string]string{clusterv1.WatchLabel: filter}
	}
	return nil
}

// createClaim creates a claim unless a tenant has its name. It accepts the claim that an interrupted undelete or restore of
// the same tenant has left.
func createClaim(ctx context.Context, super client.Client, claim *controlplanev1.TenantClaim) error {
	key, cluster := client.ObjectKeyFromObject(claim), claim.Spec.ClusterName
	switch err := super.Get(ctx, key, &clusterv1.Cluster{}); {
	case err == nil:
		return tenant.AlreadyExists(key)
	case !apierrors.IsNotFound(err):
		return err
	}
	if err := super.Create(ctx, claim); !apierrors.IsAlreadyExists(err) {
		return err
	}
	existing, err := tenant.ReadClaim(ctx, super, key)
	switch {
	case err != nil:
		return err
	case existing.DeletionTimestamp != nil:
		return fmt.Errorf("%w, and is still being deleted", tenant.AlreadyExists(key))
	case cluster == "" || existing.Spec.ClusterName != cluster:
		return tenant.AlreadyExists(key)
	}
	*claim = existing
	return nil
}

// formerClaim returns the claim that gives a deleted tenant its name back, or nil if the labels name none.
func formerClaim(labels map[string]string, nestedCluster *infrav1.NestedCluster, cluster client.ObjectKey) *controlplanev1.TenantClaim {
	if labels[keys.Claim] == "" {
		return nil
	}
	return &controlplanev1.TenantClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: labels[keys.Claim], Labels: watchLabel(nestedCluster)},
		Spec:       controlplanev1.TenantClaimSpec{Pool: labels[keys.Pool], Profile: nestedCluster.Spec.Profile, ClusterName: cluster.Name},
	}
}

// awaitBinding returns the claim once it has its tenant. Without --wait, it only warns if that takes long.
func awaitBinding(ctx context.Context, f *cmdutil.Factory, flags cmdutil.WaitFlags, claim *controlplanev1.TenantClaim) (*controlplanev1.TenantClaim, error) {
	super, err := f.WatchClient()
	if err != nil {
		return nil, err
	}
	if !flags.Enabled {
		flags.Timeout = bindTimeout
	}
	bound, err := f.Waiter(flags).ClaimBound(ctx, super, claim)
	if err != nil && !flags.Enabled && !errors.Is(err, await.ErrFailed) && !errors.Is(err, await.ErrGone) {
		f.Notef("Warning: %v", err)
		return claim, nil
	}
	return bound, err
}
