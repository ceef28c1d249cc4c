package retention

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// claimError is why a tenant's claim to an id is refused or pending.
type claimError infrav1.TenantIDClaim

func (n *claimError) Error() string { return n.Message }

func refuse(format string, args ...any) error {
	return &claimError{Phase: infrav1.TenantIDRefused, Message: "spec.tenantID " + fmt.Sprintf(format, args...)}
}

func pending(format string, args ...any) error {
	return &claimError{Phase: infrav1.TenantIDPending, Message: fmt.Sprintf(format, args...)}
}

// These refusals do not name the other namespace, which the reader may have no right to know.
const (
	ofAnotherTenant    = "belongs to another NestedCluster; create this one again without it"
	ofAnotherNamespace = "belongs to another namespace; create this NestedCluster again without it"
)

// reconcileIDClaim answers a tenant's claim to an id that is not its own UID.
func (c *Controller) reconcileIDClaim(ctx context.Context, t *tenant, record *infrav1.DeletedTenantRecord) error {
	claim, err := infrav1.TenantIDClaim{Phase: infrav1.TenantIDAccepted}, c.acceptID(ctx, t, record)
	if answer, ok := errors.AsType[*claimError](err); ok {
		claim, err = infrav1.TenantIDClaim(*answer), nil
	} else if requeue.IsStale(err) {
		return err
	} else if err != nil {
		claim = infrav1.TenantIDClaim{Phase: infrav1.TenantIDPending, Message: clip(err.Error())}
	}
	if claim == t.nc.Status.TenantIDClaim {
		return err
	}
	decided := t.nc.DeepCopy()
	decided.Status.TenantIDClaim = claim
	if failure := ssa.PatchStatus(ctx, c.Client, t.nc, decided); failure != nil {
		return errors.Join(err, client.IgnoreNotFound(failure))
	}
	t.nc = decided
	return err
}

// acceptID returns nil once the id belongs to the tenant, and the data that was kept under it is in place.
func (c *Controller) acceptID(ctx context.Context, t *tenant, record *infrav1.DeletedTenantRecord) error {
	saved, _, err := c.readSaved(ctx, c.Live, t.id())
	switch {
	case err != nil:
		return err
	case saved != nil && saved.Namespace != t.nc.Namespace, record != nil && record.Spec.Namespace != t.nc.Namespace:
		return refuse(ofAnotherNamespace)
	}
	running, err := c.hasNamespaces(ctx, t.id())
	if err != nil {
		return err
	}
	// Only a tenant from a release that did not check ids has super namespaces and nothing saved.
	unrecorded := saved == nil && record == nil
	if t.cluster == nil && (!running || !unrecorded) {
		return pending("Waiting for a Cluster whose spec.infrastructureRef names this NestedCluster")
	}
	check := func(from client.Reader) error {
		if err := checkOtherClaimants(ctx, from, t, running && unrecorded); err != nil || running || !unrecorded {
			return err
		}
		return errors.Join(c.checkVolumes(ctx, t), checkBackups(ctx, from, t))
	}
	// A refusal may come from the cache, because it is checked again and again. Nothing is handed to the tenant before a
	// live read has confirmed the claim.
	if err := check(c.Client); err != nil {
		return err
	}
	confirm := sync.OnceValue(func() error { return check(c.Live) })
	if record != nil {
		if err := c.undelete(ctx, t, record, saved, confirm); err != nil {
			return err
		}
	}
	if err := confirm(); err != nil {
		return err
	}
	return c.updateSaved(ctx, c.Live, t, func(*retained.Saved) error { return nil })
}

func (c *Controller) hasNamespaces(ctx context.Context, id string) (bool, error) {
	var namespaces corev1.NamespaceList
	err := c.Live.List(ctx, &namespaces, client.MatchingLabels{keys.Tenant: id})
	return len(namespaces.Items) > 0, err
}

// checkOtherClaimants refuses an id that another NestedCluster has, even outside this manager's scope. With byAge, an
// older claim wins even before it has been accepted.
func checkOtherClaimants(ctx context.Context, from client.Reader, t *tenant, byAge bool) error {
	var all infrav1.NestedClusterList
	if err := from.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	if slices.ContainsFunc(all.Items, func(other infrav1.NestedCluster) bool {
		rival := other.Spec.TenantID == t.id() && (other.HoldsID() || (byAge && other.Precedes(t.nc)))
		// A NestedCluster whose id is not set yet will get its UID as its id.
		return other.UID != t.nc.UID && (rival || (other.Spec.TenantID == "" && string(other.UID) == t.id()))
	}) {
		return refuse(ofAnotherTenant)
	}
	return nil
}

// checkVolumes protects kept volumes that have no record. An earlier release did not label them with a namespace.
func (c *Controller) checkVolumes(ctx context.Context, t *tenant) error {
	var volumes corev1.PersistentVolumeList
	if err := c.Live.List(ctx, &volumes, client.MatchingLabels{keys.RetainedFor: t.id()}); err != nil {
		return err
	}
	for _, volume := range volumes.Items {
		switch namespace, known := volume.Labels[keys.RetainedIn]; {
		case !known:
			return refuse("has retained volumes that name no namespace. If they are this namespace's, an admin can run: "+
				"kubectl label persistentvolumes -l %s=%s %s=%s", keys.RetainedFor, t.id(), keys.RetainedIn, t.nc.Namespace)
		case namespace != t.nc.Namespace:
			return refuse(ofAnotherNamespace)
		}
	}
	return nil
}

// checkBackups reserves an id for the namespace that has its oldest backup, where a restore will need it.
func checkBackups(ctx context.Context, from client.Reader, t *tenant) error {
	var list controlplanev1.NestedBackupList
	if err := from.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	backups := slices.DeleteFunc(list.Items, func(b controlplanev1.NestedBackup) bool { return b.Status.TenantID != t.id() })
	if len(backups) == 0 {
		return nil
	}
	oldest := slices.MinFunc(backups, func(a, b controlplanev1.NestedBackup) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	if oldest.Namespace != t.nc.Namespace {
		return refuse("is that of a NestedBackup in another namespace. To move the tenant here, delete its NestedBackups there, which leaves their archives")
	}
	return nil
}
