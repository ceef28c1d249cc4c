package firststart

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// LimitDeletedTenants holds back a new tenant in a namespace that keeps too many deleted ones, whose volumes count
// against no quota. An undeleted tenant is let through, as it adds no volumes.
func (r Reconciler) LimitDeletedTenants(ctx context.Context, s *scope.Scope) error {
	if s.NestedCluster == nil || s.Initialized() || len(s.Components) > 0 {
		return nil
	}
	var records infrav1.DeletedTenantRecordList
	if err := r.Client.List(ctx, &records, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	kept := 0
	for i := range records.Items {
		record := &records.Items[i]
		if record.Spec.Namespace != s.ControlPlane.Namespace || record.Status.Purging || metav1.HasLabel(record.ObjectMeta, keys.NeverStarted) {
			continue
		}
		if record.Name == s.NestedCluster.Spec.TenantID {
			return nil
		}
		kept++
	}
	limit := r.MaxDeletedTenants
	if kept < limit {
		return nil
	}
	s.RecheckAfter(10 * time.Second)
	return health.Wait(v1alpha1.TooManyDeletedTenantsReason, fmt.Sprintf("This namespace keeps the data of %d deleted tenants, and a new tenant starts only with fewer than %d. "+
		"See 'kubectl nested list --deleted', and wait until they expire or run 'kubectl nested delete NAME --purge --tenant-id ID'", kept, limit))
}
